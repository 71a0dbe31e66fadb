"""post-webhook, and the alert and resolved events that it sends."""

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import SOURCE, pool, sh, stays, until
from harness.looks import HOARDER

POST = SOURCE / "plugins/hooks/post-webhook"


class Webhook(BaseHTTPRequestHandler):
    """Refuses what Slack's and Mattermost's incoming webhooks refuse."""

    def do_POST(self):
        try:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode())
            is_valid = self.headers["Content-Type"] == "application/json" \
                and 0 < len(body["text"]) <= 4000
            self.server.posts.append((self.headers, body))
        except (ValueError, KeyError):
            is_valid = False
        errors = self.server.errors
        self.send_response(400 if not is_valid else errors.pop(0) if errors else 200)
        self.end_headers()


@pytest.fixture
def webhook():
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.posts, server.errors = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/events"
        server.hooks = {"on_event": [POST, server.url]}
        server.bodies = lambda: [body for _, body in server.posts]
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_a_crash_loop_is_one_message_with_its_last_lines_and_one_when_it_is_over(coppice, webhook):
    coppice.run(web=pool("if fixed [ ready await never ] complain 'no database' exit 3",
                         hooks=webhook.hooks))
    coppice.event("start", nth=5)
    [alert] = until(webhook.bodies)
    assert "no database" in alert["text"] and "web" in alert["text"]
    first = coppice.event(alert["event"])
    assert {key: alert[key] for key in first if key != "time"} \
        == {key: first[key] for key in first if key != "time"}
    assert alert["host"] == os.uname().nodename

    coppice.touch("fixed")
    until(lambda: len(webhook.posts) > 1)
    coppice.stop()
    _, over = webhook.bodies()
    assert over["event"] == "resolved" and "web is well again" in over["text"]
    assert "hook_failed" not in coppice.read("stderr")


def test_routine_events_send_nothing(coppice, webhook):
    coppice.run(web=pool(hooks=webhook.hooks))
    coppice.ready("web")
    for command in "recycle", "restart", "stop":
        coppice.cli(command, "web")
    coppice.stop()
    assert webhook.posts == []


def test_recycles_at_a_limit_are_one_message_that_says_what_leaked(coppice, webhook):
    coppice.put("app.py", HOARDER)
    coppice.run(web=pool(["/usr/bin/python3", "app.py"], memory={"recycle_at": "70M"},
                         hooks=webhook.hooks))
    coppice.event("recycle", nth=2)
    [alert] = until(webhook.bodies)
    assert "hoard" in alert["text"]


def test_what_a_worker_printed_stays_text(coppice, webhook):
    printed = r'<!channel> <@U1> @all <http://a|b> &amp; ``` "},"text":"x \\ \377\033[2J'
    coppice.run(web=pool(sh(f"printf '{printed}\\n'; exit 1"), hooks=webhook.hooks))
    [alert] = until(webhook.bodies)
    heading, block, rest = alert["text"].split("```")
    assert rest == "" and not re.search(r"[<>\x1b]|@\w", heading + block)
    assert "&lt;!channel&gt;" in block and "&amp;amp;" in block and '"},"text":"x \\' in block
    assert "<!channel> <@U1> @all" in alert["details"]


def test_a_failure_that_ends_the_supervisor_is_still_sent(coppice, webhook):
    coppice.write(web=pool("complain 'bad settings' exit 3", restart="never", essential=True,
                           hooks=webhook.hooks))
    coppice.launch()
    assert coppice.exit_status() == 3
    [alert] = webhook.bodies()
    assert "bad settings" in alert["text"]


def test_named_events_are_sent_with_a_second_try(coppice, webhook):
    webhook.errors = [503]
    coppice.run(web=pool(hooks={"on_event": [POST, webhook.url, "oom", "recycle"]}))
    coppice.ready("web")
    coppice.cli("recycle", "web")
    expected = {"host": os.uname().nodename, **coppice.event("recycle")}
    coppice.stop()
    assert [body.pop("text").count(expected["message"]) for body in webhook.bodies()] == [1, 1]
    assert webhook.bodies() == [expected, expected]


def test_named_events_keep_other_trouble_out(coppice, webhook):
    coppice.run(web=pool("exit 3", hooks={"on_event": [POST, webhook.url, "oom"]}))
    coppice.event("start", nth=4)
    stays(lambda: webhook.posts == [])


def test_each_event_goes_with_a_secret_from_a_file_and_a_refusal_is_reported(coppice, webhook):
    webhook.errors = [403]
    coppice.put("hook.curl", f'url = "{webhook.url}"\nheader = "X-Token: s3"\n')
    coppice.run(web=pool(hooks={"on_event": [POST, "--each", "hook.curl"]}))
    coppice.event("hook_failed")
    coppice.stop()
    assert "403" in coppice.read("stdout")
    assert [(headers["X-Token"], body["event"]) for headers, body in webhook.posts] \
        == [("s3", "start"), ("s3", "ready"), ("s3", "exit")]
