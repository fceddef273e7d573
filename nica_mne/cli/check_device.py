"""The ``check-device`` command."""


def check_device(
    device: str = "cuda", /, *, max_steps: int | None = None, n_restarts: int = 16
) -> None:
    """Fit simulated data on a GPU and on the CPU, and compare the sources and the times.

    Parameters
    ----------
    device
        "cuda" or "cuda:N".
    max_steps
        Cut every fit short. Without it, the check takes some minutes.
    n_restarts
        The restarts of the last fit, which a GPU runs side by side.
    """
    from nica_mne.analysis import devices

    checks: list[devices.Check] = []
    row = "{:<44}{:>9}{:>9}{:>12}{:>12}  {}"
    for check in devices.check_device(device, max_steps, n_restarts):
        if not checks:
            print(row.format("Simulated problem", "CPU MCC", "CPU s", "device MCC", "device s", ""))
        cpu = f"{check.cpu_mcc:.3f}", f"{check.cpu_seconds:.1f}"
        own = f"{check.device_mcc:.3f}", f"{check.device_seconds:.1f}"
        print(row.format(check.case, *cpu, *own, check.fault or "ok"), flush=True)
        checks.append(check)
    if failed := [check.case for check in checks if check.fault]:
        raise ValueError(f"On {device}, these did not pass: {'; '.join(failed)}.")
    faster = [check.case for check in checks if check.device_seconds < 0.8 * check.cpu_seconds]
    print(f"All passed. On {device}, these were clearly faster: {'; '.join(faster) or 'none'}.")
