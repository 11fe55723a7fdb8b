"""What changes when the server under test was built with sanitizers."""

from pathlib import Path

from support.server import IS_SANITIZED


def within_budget(used: float, allowed: float) -> bool:
    """For resident memory and CPU time, most of which would be a sanitizer's own."""
    return used <= allowed or IS_SANITIZED


def variables_to_report_in(folder: Path) -> dict[str, str]:
    """Each process ends at its first finding, and leaves a file about it."""
    shared = f"log_path={folder}/report:halt_on_error=1:exitcode=66"
    return {
        "TSAN_OPTIONS": shared,
        # GCC's UBSan writes only to stderr when ASan is there too. So it aborts, and ASan files it.
        "UBSAN_OPTIONS": f"{shared}:abort_on_error=1",
        "ASAN_OPTIONS": f"{shared}:handle_abort=1:detect_leaks=1",
    }
