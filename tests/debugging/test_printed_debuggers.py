"""The commands that `repro --debug` prints for Go and the JVM, pasted after it has ended."""

import re
import socket

import pytest

from support.kits import go, jazzer
from support.terminal import commands_in, terminal


def printed_for(project, kit):
    project.catalog({"t": kit.write(project)})
    project.write("bugs", "CD")
    project.write("input", b"C")
    output = project.run("repro", "t", "input", "--debug", expect=1).stdout
    assert "as it is fuzzed" not in output
    return output, commands_in(output)[1:]


def in_shell(project, command, prompt):
    return terminal(project, "-c", command, prompt=prompt, program=["sh"])


@pytest.mark.needs("go", "dlv")
def test_delve_stops_at_a_panic(project):
    _, (command,) = printed_for(project, go.KIT)
    with in_shell(project, command, "(dlv) ") as dlv:
        number = re.search(r"(\d+) +0x\w+ in example.org/t.firstBug", dlv.wait())[1]
        assert "sink = int(data[len(data)])" in dlv.ask(f"frame {number}")
        assert "[67]" in dlv.ask("print data")
        assert dlv.leave() == 0


@pytest.mark.needs(*jazzer.NEEDS, "jdb")
def test_jdb_attaches_and_stops_at_an_exception(project):
    output, commands = printed_for(project, jazzer.KIT)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    waiting, attaching = (command.replace(":5005", f":{port}") for command in commands)
    with in_shell(project, waiting, "Listening for transport") as jvm:
        jvm.wait()
        with in_shell(project, attaching, "main[1] ") as jdb:
            # It prints prompts of its own accord, so each answer is known by its words.
            jdb.wait()
            typed = re.findall("`(.*?)`", re.search("At its prompts(.*)Then", output)[1])
            jdb.child.sendline("\n".join(typed[:2]))
            jdb.wait("Breakpoint hit")
            jdb.wait()
            jdb.child.sendline("\n".join(typed[2:]))
            jdb.wait("Exception occurred: java.lang.NumberFormatException")
            jdb.wait()
            jdb.child.sendline("where")
            number = int(jdb.wait("] demo.Library.run ").rpartition("[")[2])
            jdb.child.sendline(f"up {number - 1}\nlist\nlocals")
            jdb.wait("firstBug();")
            jdb.wait("checksum = 67")
