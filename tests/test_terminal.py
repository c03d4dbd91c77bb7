import logging

from summexp.report.jobs import JobLine, jobs_text
from summexp.terminal import TerminalHandler

LABEL = "memo\x1b[2J"


def test_a_label_cannot_send_the_terminal_commands(capsys):
    TerminalHandler().emit(logging.makeLogRecord({"msg": f"Job 1:\n{LABEL}", "levelno": logging.INFO}))
    assert capsys.readouterr().err == "Job 1:\nmemo [2J\n"
    assert jobs_text([JobLine(LABEL, "failed", cause=f"No rows of {LABEL}.")]).count("memo [2J") == 2
