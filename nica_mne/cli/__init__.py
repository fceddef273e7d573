"""The ``nica-mne`` command. Its modules import the science only once a command runs."""
