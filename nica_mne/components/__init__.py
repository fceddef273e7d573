"""Maps, cleaning, the search for artefacts, and their figures: functions of an `Unmixing`."""
