import logging
import sys

from summexp.report.jobs import JobLine, print_jobs
from summexp.terminal import TerminalHandler

LABEL = "memo\x1b[2J"


def test_a_label_cannot_send_the_terminal_commands(capsys):
    TerminalHandler(sys.stdout).emit(logging.makeLogRecord({"msg": f"Job 1:\n{LABEL}", "levelno": logging.INFO}))
    assert capsys.readouterr().out == "Job 1:\nmemo [2J\n"
    print_jobs([JobLine(LABEL, "0" * 32, "failed", cause=f"No rows of {LABEL}.")])
    shown = capsys.readouterr().out
    assert shown.count("memo [2J") == 3
