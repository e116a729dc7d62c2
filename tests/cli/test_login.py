"""A login plugin that asks the user something, on a real terminal."""

import json
import os
import pty
import select
import signal

from program import PROVREQ, InFolder

VERSION = "client.authentication.k8s.io/v1"


class LoginTest(InFolder):
    def converse(self, mode, script):
        """Types 7 at the prompt, and returns all that the terminal showed."""
        login = {"apiVersion": VERSION, "interactiveMode": mode, "command": "sh",
                 "args": ["-c", script]}
        config = self.folder / "kubeconfig"
        config.write_text(json.dumps({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
            "users": [{"name": "u", "user": {"exec": login}}]}))
        pid, terminal = pty.fork()
        if not pid:
            os.execv(PROVREQ, [PROVREQ, "status", "--kubeconfig", str(config)])
        shown = b""
        try:
            while b"exited with" not in shown and select.select([terminal], [], [], 30)[0]:
                shown += os.read(terminal, 4096)
                if shown.endswith(b"Code? "):
                    os.write(terminal, b"7\n")
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            os.close(terminal)
        return shown.decode()

    def test_it_reads_standard_input_as_its_mode_says(self):
        script = 'echo "$KUBERNETES_EXEC_INFO" >&2; printf "Code? " >&2; read c; exit ${c:-9}'
        for mode, told, code in ("Always", "true", 7), ("IfAvailable", "true", 7), \
                ("Never", "false", 9):
            with self.subTest(mode):
                shown = self.converse(mode, script)
                self.assertIn(f'"interactive":{told}', shown)
                self.assertIn(f"exited with {code}", shown)

    def test_it_may_open_the_terminal_itself(self):
        shown = self.converse("Never", 'printf "Code? " >/dev/tty; read c </dev/tty; exit $c')
        self.assertIn("exited with 7", shown)
