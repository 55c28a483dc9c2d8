"""Pulling from a peer that answers wrongly: the pull says so, and nothing wrong lands."""

import base64
import shutil
import unittest

from rig import Reply
from rig.files import FilesCase, contents, write
from rig.files_peer import FINGERPRINT, LAST_BOUND, LIST, Key, Peer, Verb, id_of, number, text, zstd_frame

BAD_RECORD = "is malformed, has a path that is not safe, or is not signed by the folder's writer"


@unittest.skipUnless(shutil.which("openssl"), "needs openssl")
class Faulty(FilesCase):
    def setUp(self):
        super().setUp()
        self.plan_files()
        self.add_mock(self.shore, "files")
        self.peer = self.origin.answer = Peer(self.shore, Key(self.folder / "writer.key"))
        self.start_pair()
        self.await_link()

    def assert_refused(self, why, *flags, leaving=None):
        self.assertIn(why, self.pull(*flags, status=1).stderr)
        self.assertEqual(contents(self.copy), leaving or {})

    def assert_pulls(self, files):
        self.pull()
        self.assertEqual(contents(self.copy), files)


class Blobs(Faulty):
    def test_a_wrong_chunk_is_not_kept(self):
        self.peer.hold(self.peer.record(b"a", b"old"))
        self.assert_pulls({"a": b"old"})

        self.peer.hold(self.peer.record(b"a", b"right"))
        for wrong in b"wrong", b"righ", b"right\0":
            self.peer.blobs[id_of(b"right")] = wrong
            self.assert_refused("shore sent a blob that does not match its CID", leaving={"a": b"old"})
        self.peer.blobs[id_of(b"right")] = b"right"
        self.assert_pulls({"a": b"right"})

    def test_a_sound_record_is_refused_in_place_of_another(self):
        listed = self.peer.record(b"a", b"1")
        self.peer.hold(listed)
        self.peer.blobs[id_of(listed)] = self.peer.record(b"b", b"2")
        self.assert_refused("shore sent a blob that does not match its CID")

    def test_a_file_with_a_chunk_withheld_is_named_and_the_rest_arrives(self):
        self.peer.hold(self.peer.record(b"partial", b"1"), self.peer.record(b"whole", b"2"))
        del self.peer.blobs[id_of(b"1")]
        self.assert_refused("partial: ", leaving={"whole": b"2"})

    def test_a_record_that_is_listed_but_never_given_ends_the_pull(self):
        self.peer.hold(self.peer.record(b"a", b"1"))
        self.peer.blobs.clear()
        self.assert_refused("keeps changing at the peer")

    def test_a_malformed_batch(self):
        record = self.peer.record(b"a", b"1")
        self.peer.hold(record)
        for batch in (b"", text(record), zstd_frame(b""), zstd_frame(text(record))[:-1],
                      zstd_frame(text(record), declared_size=2**32 - 1)):
            self.peer.answers[Verb.FETCH] = lambda arguments: batch
            self.assert_refused("shore sent a malformed batch")

    def test_a_reply_past_any_size_that_is_needed(self):
        self.peer.answers[Verb.RECONCILE] = lambda arguments: bytes(14 << 20)
        self.assert_refused("larger than any that it should send")


class Records(Faulty):
    def test_only_the_writers_signature_changes_a_file(self):
        peer, stranger = self.peer, Key(self.folder / "stranger.key")
        peer.hold(peer.record(b"file", b"true"))
        self.assert_pulls({"file": b"true"})

        for what, record in {
                "no signature": peer.record(b"file", b"false")[:-64],
                "a blank signature": peer.record(b"file", b"false")[:-64] + bytes(64),
                "altered since": peer.record(b"elif", b"false").replace(b"elif", b"file"),
                "a stranger's": peer.record(b"file", b"false", signer=stranger),
                "a stranger's deletion": peer.record(b"file", signer=stranger),
                "another folder's": peer.record(b"file", b"false", folder=b"other"),
                "a later version": peer.record(b"file", b"false", version=2)}.items():
            with self.subTest(what):
                peer.hold(record)
                self.assert_refused(BAD_RECORD, "--deletes", leaving={"file": b"true"})

        peer.hold(peer.record(b"file"))
        self.assert_refused("waits for a person", "--deletes", leaving={"file": b"true"})
        self.pull("--deletes", "--confirm-deletes")
        self.assertEqual(contents(self.copy), {})

    def test_naming_a_writer_does_not_make_a_peer_one(self):
        writer, impostor = self.peer.key, Key(self.folder / "impostor.key")
        account = base64.b32encode(writer.account).decode().lower().rstrip("=")
        self.peer.hold(self.peer.record(b"a", b"false", signer=impostor))
        self.assert_refused(BAD_RECORD, "--writers", account)

        self.peer.answers[Verb.RESOLVE] = lambda name: impostor.account
        self.assert_refused("not among the writers", "--writers", account)

    def test_an_old_record_does_not_undo_a_newer_one(self):
        old, new = self.peer.record(b"a", b"old"), self.peer.record(b"a", b"new")
        self.peer.hold(new)
        self.assert_pulls({"a": b"new"})
        self.peer.hold(old)
        self.peer.answers[Verb.REMIND] = lambda arguments: Reply(b"unimplemented", 501)
        self.assert_refused("a: the peer's version counts as older", leaving={"a": b"new"})

    def test_a_signed_link_cannot_lead_out_of_the_folder(self):
        for target in b"/etc", b"../..", b"../../a", b"..", b"b/../../..", b"a\0b":
            with self.subTest(target):
                self.peer.hold(self.peer.record(b"sub/link", target, is_link=True))
                self.assert_refused("sub/link: it is a symbolic link that would lead out")
        self.peer.hold(self.peer.record(b"sub/link", b"../a", is_link=True), self.peer.record(b"a", b"1"))
        self.assert_pulls({"a": b"1", "sub/link": b"1"})

    def test_a_signed_path_cannot_reach_the_old_versions(self):
        self.peer.hold(self.peer.record(b".ibid-versions/a", b"1"), self.peer.record(b"a", b"2"))
        self.assert_pulls({"a": b"2"})
        self.assertFalse((self.copy / ".ibid-versions").exists())

    def test_a_signed_path_cannot_leave_the_folder(self):
        around = self.folder / "around"
        self.copy = around / "copy"
        write(around, {"victim": b"untouched"})
        sound = self.peer.record(b"sub/..sound", b"1")
        for path in (b"../victim", b"../new", b"sub/../../victim", bytes(around / "victim"), b"..", b".", b"",
                     b"sub//a", b"sub/", b"a\0b", b".ibid-drafts/a", b"n" * 256):
            with self.subTest(path):
                self.peer.hold(self.peer.record(path, b"false"), self.peer.record(path), sound)
                self.assertEqual(self.pull("--deletes", status=1).stderr.count(f"{BAD_RECORD}\n"), 3)
                self.assertEqual(contents(around), {"victim": b"untouched", "copy/sub/..sound": b"1"})


class Conversation(Faulty):
    def test_a_greeting_from_another_connection_proves_nothing(self):
        self.peer.answers[Verb.GREET] = lambda arguments: self.peer.greet(arguments, binding=bytes(32))
        self.assert_refused("shore did not prove its account")
        self.assertEqual(self.peer.calls, [Verb.GREET])

    def test_malformed_ranges(self):
        for ranges in (FINGERPRINT + LAST_BOUND, b"\3" + LAST_BOUND, LIST + LAST_BOUND + number(2**40),
                       2 * (LIST + LAST_BOUND + number(0))):
            self.peer.answers[Verb.RECONCILE] = lambda arguments: ranges
            self.assert_refused("shore sent malformed ranges")

    def test_a_peer_that_never_agrees_gets_a_thousand_rounds(self):
        self.peer.answers[Verb.RECONCILE] = lambda arguments: FINGERPRINT + LAST_BOUND + bytes(16)
        self.assert_refused("still differ after 1000 rounds")
        self.assertEqual(self.peer.calls.count(Verb.RECONCILE), 1000)

    def test_a_fetch_that_is_refused_as_busy_is_asked_again(self):
        refusals = [Reply(b"resource-exhausted", 429)]
        self.peer.hold(self.peer.record(b"a", b"1"))
        self.peer.answers[Verb.FETCH] = lambda ids: refusals.pop() if refusals else self.peer.fetch(ids)
        self.assert_pulls({"a": b"1"})
        self.assertEqual(refusals, [])


if __name__ == "__main__":
    unittest.main()
