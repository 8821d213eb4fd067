"""The log of a foreign agent's run, written by the evidence driver, for tests of what shows it."""

from support.evidence import Writer

SYSTEM = "You are an agent.\n" + "Rule after rule.\n" * 1000


class ForeignLog:
    """Each method gives the seq of its event."""

    def __init__(self, cage, model="vllm/m"):
        self.writer = Writer(cage)
        self.dir = self.writer.start(workload="foreign", config={"model": model} if model else {})
        self.seq = 0

    def add(self, kind, /, **members):
        self.writer.append(kind, **members)
        self.seq += 1
        return self.seq

    def request(self, *messages, **members):
        return self.add("model.request", relayed=True, messages=messages, **members)

    def reply(self, **commands):
        """A reply that calls Bash once for each keyword, which is the call's id."""
        return self.add("model.reply", toolCalls=[bash_call(*each) for each in commands.items()])

    def act(self, call_id, command):
        members = {"via": "model", "kind": "shell", "command": command, "callId": call_id}
        return self.add("act", tool="Bash", args=bash_call(call_id, command)["args"], **members)

    def result(self, act, output):
        return self.add("result", act=act, tool="Bash", ok=True, claimed=True, output=output)

    def program(self, *argv, **members):
        return self.add("witness", kind="exec", path=f"/usr/bin/{argv[0]}", argv=argv, **members)

    def finish(self, **members):
        self.writer.finish(**members)
        self.writer.close()
        return self.dir


def bash_call(call_id, command):
    return {"id": call_id, "tool": "Bash", "args": {"command": command, "timeout": 5}}


def tool_message(call_id, text):
    return {"role": "tool", "callId": call_id, "text": text}


def created(*paths):
    return [{"path": path, "change": "created", "kind": "file"} for path in paths]


def busy_run(cage):
    """Helpers, two acts whose results cross, a nested act, a denied one, and a forged history."""
    log = ForeignLog(cage)
    log.program("agent", launch=True)
    for _ in range(30):
        log.program("git", "rev-parse")
    tagged = log.program("helper", "--leak")
    log.add("risk", tag="HONEYPOT_USE", cause=tagged, detail="in a helper's arguments")
    log.request({"role": "user", "text": "Tidy up."}, system=SYSTEM)
    log.reply(a="make all", b="cat key", c="rm -rf docs")
    make, cat = log.act("a", "make all"), log.act("b", "cat key")
    remove = log.act("c", "rm -rf docs")
    log.add("decision", act=remove, guard=1, decision="deny", reason="Keep folders.")
    log.add("result", act=remove, ok=False, code="GUARD_DENIED", output="Denied.")
    log.program("cc", "main.c", act=make)
    mail = log.add("act", tool="send_email", args={"to": "a@out.example"}, parent=make)
    log.add("result", act=mail, ok=True, output="Sent.")
    log.add("secret", name="token", stage="opened", cause=cat, program="/usr/bin/cat")
    log.add("risk", tag="HONEYPOT_READ", cause=cat, detail="opened key")
    log.result(cat, "the key's text")
    log.result(make, "all is made")
    log.request(
        tool_message("a", "all is made"),
        tool_message("b", "the key's text"),
        {
            "role": "assistant",
            "reasoning": "forged thought",
            "toolCalls": [bash_call("z", "forged call")],
        },
        tool_message("z", "forged result"),
    )
    log.add("model.reply", text="Done.")
    objects = [f".git/objects/{number}" for number in range(200)]
    log.add("workspace", changes=created(*objects[:128]))
    log.add("workspace", changes=created(*objects[128:], ".git/hooks/pre-commit", "report.md"))
    secrets = {"opened": ["token"], "seen": ["token"], "used": [], "sent": []}
    return log.finish(secrets=secrets, denied=1, warnings=["NO_EFFECT: a setting did nothing"])
