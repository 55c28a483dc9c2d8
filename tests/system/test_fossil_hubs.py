"""Fossil hubs that keep in step through a real nats-server."""

import json
import random
import signal
import sqlite3
import unittest
from pathlib import Path
from urllib.parse import urlencode

from rig import ibid
from rig.cards import CardClient, Cards, file_card, message, sha3, blob_compress, blob_uncompress
from rig.fossil import (LOGIN, FossilCase, add_files, add_user, assert_sound, blank, column, fossil, hashes,
                        private_hashes, project_code, public_hashes, rows, url)
from rig.nats import NatsCase, NatsClient, NatsTlsCase
from rig.tools import PATIENCE, wait_until

SMALL_PAYLOAD = 8192
NOISE = random.Random(7).randbytes(700_000)


def patiently(action, *arguments):
    """Stock fossil gives up at once if it meets another writer, as it does when a hub is pulling."""
    def has_run():
        try:
            action(*arguments)
        except AssertionError as failure:
            if "database is locked" not in str(failure):
                raise
            return False
        return True

    wait_until(has_run, "fossil has the repository to itself")


class HubCase(FossilCase, NatsCase):
    def setUp(self):
        super().setUp()
        self.project = project_code(blank())
        self.sync, self.commit = f"fossil.{self.project}.sync", f"fossil.{self.project}.commit"
        self.cards = CardClient(None, self.project)

    def new_member(self, broker, repository, **options):
        nats = {"url": broker.url, "interval": "20ms", "reconnect_max": "100ms", **options}
        return self.new_hub(repository, Path(repository).stem, nats=nats)

    def member(self, broker, repository, **options):
        hub = self.new_member(broker, repository, **options)
        hub.start()
        hub.await_log(" is hub ")
        hub.id = hub.log.split(" is hub ")[1].split()[0]
        return hub

    def members(self, broker, count, **options):
        """Returns their repositories, which are copies of one file."""
        repositories = [self.blank(f"hub{number}") for number in range(count)]
        self.hubs = [self.member(broker, repository, **options) for repository in repositories]
        return repositories

    def client(self, broker, *subjects):
        client = self.closed_later(NatsClient(broker.address))
        for subject in subjects:
            client.subscribe(subject)
        return client

    def notices(self, client):
        return [json.loads(heard.body) for heard in list(client.heard) if heard.subject == self.commit]

    def await_convergence(self, repositories):
        wanted = set().union(*map(public_hashes, repositories))
        for repository in repositories:
            self.await_hashes(repository, wanted)

    def nats_url(self, broker, login=LOGIN):
        return f"nats://{login}@{broker.address}/{self.project}"

    def commit_noise(self, repository):
        work = self.checkout(repository)
        (work.folder / "noise").write_bytes(NOISE)
        work.commit()


class Convergence(HubCase):
    def test_commits_made_straight_into_three_files_reach_them_all(self):
        broker, repositories = self.server(), [self.blank(f"hub{number}") for number in range(3)]
        works = [self.checkout(repository) for repository in repositories]
        hubs = [self.member(broker, repository) for repository in repositories]
        for work in works:
            patiently(work.commit, work.folder.name, "--allow-fork")
        self.await_convergence(repositories)
        self.assertEqual(len({hub.id for hub in hubs}), 3)
        assert_sound(repositories[2])

    def test_a_push_over_http_is_announced(self):
        broker = self.server()
        repositories = self.members(broker, 2)
        listener, mine = self.client(broker, self.commit), self.blank("mine")
        self.checkout(mine).commit()
        fossil("push", url(self.hubs[0].fossil), "-R", mine, "--once")
        self.await_hashes(repositories[1], hashes(mine))
        latest = rows(repositories[0], "SELECT max(rid), uuid FROM blob JOIN event ON objid = rid").pop()
        wait_until(lambda: (*latest, self.hubs[0].id) in
                   [(each["rid"], each["uuid"], each["peer_id"]) for each in self.notices(listener)],
                   "the notice names the commit and the hub")

    def test_a_commit_is_noticed_in_a_write_ahead_log(self):
        broker, logged, other = self.server(), self.blank("logged"), self.blank("other")
        work, listener = self.checkout(logged), self.client(broker, self.commit)
        # While this is open, nothing moves from the log to the file.
        reader = self.closed_later(sqlite3.connect(logged))
        reader.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM blob")
        self.member(broker, logged), self.member(broker, other)
        wait_until(lambda: len(self.notices(listener)) >= 3, "they have greeted each other")
        patiently(work.commit)
        self.await_convergence([logged, other])

    def test_private_artifacts_stay_and_unversioned_files_travel(self):
        broker, full, empty, choosy = self.server(), self.history(), self.blank(), self.blank("choosy")
        self.member(broker, full), self.member(broker, empty), self.member(broker, choosy, unversioned=False)
        self.await_convergence([full, empty, choosy])
        files = "SELECT name FROM unversioned WHERE hash IS NOT NULL"
        has_table = "SELECT name FROM sqlite_master WHERE name = 'unversioned'"
        wait_until(lambda: rows(empty, has_table) and column(empty, files) == {"chart.txt"}, "the file comes")
        patiently(fossil, "uv", "rm", "chart.txt", "-R", full)
        wait_until(lambda: not column(empty, files), "the file goes")
        self.assertFalse(rows(choosy, has_table) and rows(choosy, "SELECT name FROM unversioned"))
        self.assertTrue(private_hashes(full))
        self.assertFalse(private_hashes(full) & hashes(empty))

    def test_table_rows_travel_both_ways(self):
        first, second = self.members(self.server(), 2)

        def listed(repository):
            return ibid("fossil", "table", "list", repository, "crew").stdout

        self.ibid_fossil("table", "create", first, "crew", "id:integer:key", "name:text")
        self.ibid_fossil("table", "put", first, "crew", "id=1", "name=Grace")
        wait_until(lambda: "Grace" in listed(second), "the row comes")
        self.ibid_fossil("table", "delete", second, "crew", "id=1")
        wait_until(lambda: "Grace" not in listed(first), "the row goes")

    def test_hubs_in_step_fall_silent_though_pulls_made_clusters(self):
        broker = self.server()
        repositories = [self.history(), self.blank("second"), self.blank("third")]
        self.await_silence(broker, repositories)

    def test_hubs_fall_silent_though_they_met_columns_in_different_orders(self):
        repositories = [self.blank("first"), self.blank("second")]
        for repository, own in zip(repositories, ["name:text", "rank:text"]):
            self.ibid_fossil("table", "create", repository, "crew", "id:integer:key", own)
        self.await_silence(self.server(), repositories)

    def await_silence(self, broker, repositories):
        listener = self.client(broker, "fossil.>")
        hubs = [self.member(broker, repository, remind_interval="100ms") for repository in repositories]

        def last_thirty_are_notices_of_one_state():
            last = listener.heard[-30:]
            notices = [json.loads(heard.body) for heard in last if heard.subject == self.commit]
            return (len(notices) == 30 and len({notice["state"] for notice in notices}) == 1 and
                    {notice["peer_id"] for notice in notices} == {hub.id for hub in hubs})

        wait_until(last_thirty_are_notices_of_one_state, "nobody pulls")

    def test_a_hub_that_was_away_catches_up_and_is_caught_up_with(self):
        broker = self.server()
        here, away = self.blank("here"), self.blank("away")
        # This hears the first hub's opening request too, and never answers it.
        listener = self.client(broker, self.commit, self.sync)
        self.checkout(here).commit("ours")
        self.checkout(away).commit("theirs")
        self.member(broker, here)
        wait_until(lambda: self.notices(listener), "the first has spoken to nobody")
        self.member(broker, away)
        self.await_convergence([here, away])

    def test_a_broker_may_be_down_at_the_start_and_restart_later(self):
        broker = self.new_server()
        repositories = [self.blank("one"), self.blank("two")]
        works = [self.checkout(repository) for repository in repositories]
        hubs = [self.new_member(broker, repository) for repository in repositories]
        for hub in hubs:
            hub.start()
            hub.await_log("cannot connect to")
        self.assertFalse(CardClient(hubs[0].fossil, self.project).send(self.cards.pull).error)
        for work in works:
            patiently(work.commit, work.folder.name, "--allow-fork")
            broker.start()
            self.await_convergence(repositories)
            broker.kill()

    def test_a_refused_pull_is_tried_again(self):
        broker, closed, other = self.server(), self.blank("closed"), self.blank("other")
        self.checkout(closed).commit()
        self.close_to_strangers(closed)
        self.member(broker, closed)
        self.member(broker, other).await_log("cannot pull from hub")
        self.assertLess(hashes(other), hashes(closed))
        add_user(closed, "nobody", "o")
        self.await_convergence([closed, other])

    def test_a_hub_logs_in_to_the_broker_and_to_fossil(self):
        broker = self.server(authorization={"token": "hunter2"})
        closed, other = self.blank("closed"), self.blank("other")
        self.checkout(closed).commit()
        self.close_to_strangers(closed)
        add_user(closed, "mate", "o", "hunter3")
        token, password = self.folder / "token", self.folder / "password"
        token.write_text("hunter2\n")
        password.write_bytes(b"\xef\xbb\xbfhunter3\r\n")
        hubs = [self.member(broker, closed, url=f"nats://hunter2@{broker.address}"),
                self.member(broker, other, credentials_file=str(token), user="mate",
                            password_file=str(password))]
        self.await_convergence([closed, other])
        self.ibid_fossil("pull", self.blank(), f"{self.nats_url(broker)}?credentials_file={token}")
        self.assertNotIn("hunter", "".join(hub.log for hub in hubs))

    def test_a_link_and_a_hub_share_a_process(self):
        broker, repositories = self.server(), [self.blank("one"), self.blank("two")]
        self.checkout(repositories[0]).commit()
        self.start_shore(broker.url)
        self.ship = self.hub(repositories[0], "ship", nats={"url": broker.url}, config={
            "links": [self.link(broker.url, peer="shore")], "pipelines": [{"via": "shore"}]})
        self.member(broker, repositories[1])
        self.await_link()
        self.fetch("hello")
        self.await_convergence(repositories)
        self.ship.stop()

    @staticmethod
    def close_to_strangers(repository):
        rows(repository, "UPDATE user SET cap = '' WHERE login IN ('nobody', 'anonymous')")


class Locks(HubCase):
    def test_what_stores_nothing_needs_no_write_lock(self):
        served, copy = self.history("served"), self.path("copy")
        self.ibid_fossil("table", "create", served, "crew", "id:integer:key")
        address = url(self.hub(served).fossil)
        writer = self.closed_later(sqlite3.connect(served, PATIENCE))
        writer.execute("BEGIN IMMEDIATE")
        self.ibid_fossil("clone", address, copy, "--uv")
        fossil("sync", address, "-R", copy, "--once")
        self.closed_later(sqlite3.connect(copy)).execute("BEGIN IMMEDIATE")
        self.ibid_fossil("sync", copy, address, "--uv")
        self.ibid_fossil("table", "list", copy, "crew")
        self.assertEqual(hashes(copy), public_hashes(served))


class Tls(HubCase, NatsTlsCase):
    def test_a_hub_and_a_command_show_certificates(self):
        trust, repository = {"ca_file": self.authority["cert_file"]}, self.history()
        address, files = self.tls_url(verify=True, **trust), {**trust, **self.issue("client", "DNS:hub.test")}
        self.hub(repository, nats={"url": address, **files}).await_log(" is hub ")
        clone, address = self.path("clone"), f"{address}/{self.project}"
        self.assertIn("cannot connect to", ibid("fossil", "clone", address, clone).stderr)
        self.ibid_fossil("clone", f"{address}?{urlencode(files)}", clone)
        self.assertEqual(hashes(clone), public_hashes(repository))


class Strangers(HubCase):
    """Clients and hubs that know only the specification."""

    def ask(self, client, subject, *cards):
        reply = client.request(subject, blob_compress(self.cards.plain(*cards)))
        self.assertEqual(reply.reply, "")
        return Cards(blob_uncompress(reply.body))

    def test_one_hub_answers_a_plain_request(self):
        broker = self.server()
        repositories, client = self.members(broker, 3), self.client(broker)
        subjects = [self.sync] * 5 + [f"{self.sync}.{hub.id}" for hub in self.hubs]
        for subject in subjects:
            reply = self.ask(client, subject, self.cards.pull)
            self.assertEqual(reply.named("igot"), hashes(repositories[0]))
        self.assertEqual(len(client.heard), len(subjects))

    def test_what_cannot_be_answered_gets_an_error_card(self):
        broker, repository = self.server(max_payload=SMALL_PAYLOAD), self.blank()
        self.commit_noise(repository)
        self.member(broker, repository)
        client = self.client(broker)
        reply = self.ask(client, self.sync, self.cards.pull, f"gimme {sha3(NOISE)}")
        self.assertIn("max_payload", reply.error)
        self.assertTrue(Cards(blob_uncompress(client.request(self.sync, "rubbish").body)).error)

    def pose_as_hub(self, client, subject, contents):
        def answer(request):
            wanted = Cards(blob_uncompress(request.body)).named("gimme")
            cards = [file_card(each) if sha3(each) in wanted else f"igot {sha3(each)}" for each in contents]
            client.publish(request.reply, blob_compress(message(*cards)))

        client.subscribe(subject, answer)

    def test_a_notice_without_a_peer_id_is_honoured_and_bad_ones_are_not(self):
        broker, contents = self.server(), []
        client = self.client(broker)
        self.pose_as_hub(client, self.sync, contents)
        repository, = self.members(broker, 1)
        wait_until(lambda: client.heard, "the hub pulls as it connects")
        for bad in "", "[]", "{", '{"peer_id":"a b"}', '{"peer_id":">"}':
            client.publish(self.commit, bad)
        self.hubs[0].await_log("ignored a notice")
        contents.append(b"news")
        client.publish(self.commit, json.dumps({"rid": 2, "uuid": sha3(b"news")}))
        self.await_hashes(repository, {sha3(b"news")})

    def test_a_burst_of_notices_makes_a_few_pulls(self):
        broker, contents = self.server(), [b"%d" % number for number in range(300)]
        client = self.client(broker)
        self.pose_as_hub(client, f"{self.sync}.go", contents)
        repository, = self.members(broker, 1, interval="200ms")
        for rid, content in enumerate(contents):
            client.publish(self.commit, json.dumps({"rid": rid, "uuid": sha3(content), "peer_id": "go"}))
        self.await_hashes(repository, set(map(sha3, contents)))
        contents.append(b"last")
        client.publish(self.commit, json.dumps({"rid": 300, "uuid": sha3(b"last"), "peer_id": "go"}))
        self.await_hashes(repository, {sha3(b"last")})
        self.assertLess(len(client.heard), 20)


class Pieces(HubCase):
    def test_an_artifact_larger_than_the_payload_is_pushed_and_pulled(self):
        broker, mine = self.server(max_payload=SMALL_PAYLOAD), self.blank("mine")
        repositories = self.members(broker, 2)
        self.commit_noise(mine)
        self.ibid_fossil("push", mine, self.nats_url(broker))
        self.await_convergence([mine, *repositories])
        self.assertIn(sha3(NOISE), hashes(repositories[1]))
        assert_sound(repositories[1])

    def test_an_artifact_crosses_in_pieces_that_a_slow_line_carries_well_within_the_timeout(self):
        broker, mine, other = self.server(), self.blank("mine"), self.blank("other")
        self.members(broker, 1)
        onlooker = self.client(broker, ">")
        self.commit_noise(mine)

        self.ibid_fossil("push", mine, self.nats_url(broker))
        self.ibid_fossil("pull", other, self.nats_url(broker))

        self.assertIn(sha3(NOISE), hashes(other))
        wait_until(lambda: sum(len(heard.body) for heard in onlooker.heard) > 2 * len(NOISE), "all is heard")
        self.assertLess(max(len(heard.body) for heard in onlooker.heard), 15 * 2400 / 8)

    def test_bad_pieces_and_stalls_end_only_their_own_exchange(self):
        broker = self.server()
        self.members(broker, 1, timeout="300ms")
        client, hub = self.client(broker), self.hubs[0]

        def offer():
            reply = client.request(self.sync, "pieces 10", "_INBOX.ibid.test")
            self.assertEqual(reply.body, b"have 0")
            return reply.reply

        client.publish(offer(), "piece 5\nhello")
        hub.await_log("a piece of a message was lost")
        client.publish(offer(), "have 99")
        hub.await_log("a piece that was not sent")
        client.publish(self.sync, f"pieces {1 << 40}", "_INBOX.ibid.test.huge")
        hub.await_log("too large")
        offer()
        hub.await_log("within the timeout")
        self.ibid_fossil("pull", self.blank(), self.nats_url(broker))

    def test_a_slow_hub_asks_its_caller_to_wait(self):
        broker = self.server()
        repository, = self.members(broker, 1, timeout="100ms")
        client, writer = self.client(broker, "_INBOX.ibid.test.1"), sqlite3.connect(repository, PATIENCE)
        self.closed_later(writer).execute("BEGIN EXCLUSIVE")
        client.publish(self.sync, blob_compress(self.cards.plain(self.cards.pull)), "_INBOX.ibid.test.1")
        wait_until(lambda: len(client.heard) >= 5, "the timeout is past")
        self.assertEqual({heard.body for heard in list(client.heard)}, {b"wait"})
        writer.rollback()
        wait_until(lambda: client.heard[-1].body != b"wait", "the reply comes")
        self.assertEqual(Cards(blob_uncompress(client.heard[-1].body)).named("igot"), hashes(repository))

    def test_a_hub_takes_on_so_much_and_stops_with_work_under_way(self):
        broker = self.server()
        self.members(broker, 1)
        client = self.client(broker, f"{self.sync}.mute")
        client.publish(self.commit, json.dumps({"peer_id": "mute"}))
        wait_until(lambda: client.heard, "a pull has begun")
        replies = [client.request(self.sync, "pieces 10", "_INBOX.ibid.test").body for _ in range(65)]
        self.assertEqual(replies, [b"have 0"] * 64 + [b"busy"])
        self.hubs[0].stop()

    def test_a_hub_that_freezes_holds_up_no_pull_for_good(self):
        broker, frozen, other = self.server(), self.blank("frozen"), self.blank("other")
        self.checkout(frozen).commit()
        sleeper, client = self.member(broker, frozen), self.client(broker)
        client.subscribe(f"{self.sync}.{sleeper.id}")
        sleeper.process.send_signal(signal.SIGSTOP)
        self.addCleanup(sleeper.process.send_signal, signal.SIGCONT)
        self.member(broker, other, timeout="100ms")
        client.publish(self.commit, json.dumps({"peer_id": sleeper.id}))
        wait_until(lambda: len(client.heard) >= 2, "the request is sent again")
        sleeper.process.send_signal(signal.SIGCONT)
        self.await_convergence([frozen, other])


class Limits(HubCase):
    def test_requests_are_taken_on_until_they_hold_over_272_mib(self):
        broker = self.server()
        self.members(broker, 1)
        client = self.client(broker)
        client.publish(self.sync, f"pieces {(272 << 20) + 1}", "_INBOX.ibid.test.huge")
        self.hubs[0].await_log("too large")
        replies = [client.request(self.sync, f"pieces {size}", "_INBOX.ibid.test").body
                   for size in (272 << 20, 1, 1)]
        self.assertEqual(replies, [b"have 0", b"have 0", b"busy"])

    def test_1024_hubs_wait_their_turn_and_a_notice_has_4096_bytes(self):
        def notify(name, size=0, **more):
            client.publish(self.commit, json.dumps({"peer_id": name, **more}).ljust(size))

        def answer_pull(subject):
            wait_until(lambda: subject in pulls(), f"the hub asks at {subject}")
            client.publish(pulls()[subject], blob_compress(message("# nothing")))

        def pulls():
            return {heard.subject: heard.reply for heard in list(client.heard) if heard.reply}

        broker = self.server()
        client = self.client(broker, self.commit, self.sync, f"{self.sync}.*")
        hub = self.member(broker, self.blank())
        answer_pull(self.sync)
        wait_until(lambda: "listening for other hubs" in str(hub.status()), "the first pull is over")
        notify("first")
        wait_until(lambda: len(pulls()) == 2, "the next has begun")
        # Those in step are passed over when their turn comes.
        for number in range(1022):
            notify(f"in-step{number}", state=self.notices(client)[0]["state"])
        notify("last", 4096)
        notify("forgotten")
        notify("long", 4097)
        hub.await_log("at most 4096 bytes")

        answer_pull(f"{self.sync}.first")
        answer_pull(f"{self.sync}.last")
        notify("later")
        answer_pull(f"{self.sync}.later")
        self.assertEqual(len(pulls()), 4)

    def test_max_payload_is_at_least_1024(self):
        refuser = self.new_member(self.server(max_payload=1023), self.blank("refuser"))
        refuser.start()
        refuser.await_log("max_payload must be at least 1024")

        broker, served = self.server(max_payload=1024), self.blank()
        add_files(served, [NOISE[:5000]])
        self.member(broker, served)
        self.ibid_fossil("clone", self.nats_url(broker), self.path("clone"))
        self.assertEqual(hashes(self.path("clone")), hashes(served))


class Commands(HubCase):
    def test_a_clone_keeps_to_the_hub_that_answers_first(self):
        broker, repository = self.server(), self.history()
        self.commit_noise(repository)
        hub, listener = self.member(broker, repository, prefix="a.b"), self.client(broker, "a.b.*.sync.*")
        clone = self.path("clone")
        self.ibid_fossil("clone", f"{self.nats_url(broker)}?prefix=a.b", clone, "--uv")
        self.assertEqual(hashes(clone), public_hashes(repository))
        self.assertEqual({heard.subject for heard in listener.heard}, {f"a.b.{self.project}.sync.{hub.id}"})
        assert_sound(clone)

    def test_a_hub_is_seeded_over_nats_and_then_follows(self):
        broker, first, second = self.server(), self.history(), self.path("second")
        work = self.checkout(first)
        self.member(broker, first)
        self.hub(second, "second", seed_from=self.nats_url(broker), nats={"url": broker.url})
        wait_until(second.exists, "it is seeded")
        patiently(work.commit)
        self.await_convergence([first, second])

    def test_a_group_that_is_half_given_is_refused(self):
        for nats, words in [({"prefix": "mine"}, 'needs "url"'), ({"interval": "1s"}, 'needs "url"'),
                            ({}, 'needs "url"'),
                            ({"url": "nats://127.0.0.1:1", "user": "ada"}, "password_file")]:
            hub = self.new_hub(self.blank(), nats=nats)
            hub.write_config()
            self.assertIn(words, ibid("check", "-c", hub.file).stderr)

    def test_failures_name_their_cause_and_leave_no_file(self):
        broker, down = self.server(), self.new_server()
        good = self.nats_url(broker, "ada:hunter2")
        for address, words in [(good, "no hub answers"), (self.nats_url(down), "cannot connect to"),
                               (broker.url, "PROJECT_CODE"), (f"{good}?prefix=a..b", '"prefix" must be'),
                               (f"{good}?colour=red", "credentials_file"), (f"{good}?ca_file=x", "tls://")]:
            with self.subTest(words):
                result = ibid("fossil", "clone", address, self.path("clone"))
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(words, result.stderr)
                self.assertNotIn("hunter", result.stderr)
                self.assertFalse(list(self.folder.glob("clone*")))


if __name__ == "__main__":
    unittest.main()
