"""Whole clones, pulls and pushes with stock fossil at the other end."""

import unittest

from rig.cards import sha3
from rig.fossil import (HASH_OF, FossilCase, add_files, assert_sound, column, fossil, hashes, noises,
                        private_hashes, project_code, public_hashes, rows, try_fossil, url)

CLUSTERS = f"SELECT {HASH_OF('tagxref.rid')} FROM tagxref JOIN tag USING (tagid) WHERE tagname = 'cluster'"


class StockCase(FossilCase):
    def assert_same(self, one, other):
        self.assertEqual(public_hashes(one), public_hashes(other))
        self.assertEqual(private_hashes(one), private_hashes(other))

    def assert_has_just_the_public(self, copy, original):
        self.assertEqual(hashes(copy), public_hashes(original))
        self.assertFalse(column(copy, "SELECT rid FROM phantom EXCEPT SELECT rid FROM private"))


class StockAsClient(StockCase):
    def test_it_clones_every_type_of_artifact(self):
        served, clone = self.history(), self.path("clone")
        fossil("clone", url(self.hub(served).fossil, login=None), clone)
        self.assert_has_just_the_public(clone, served)
        self.assertEqual(project_code(clone), project_code(served))
        self.assertEqual(column(clone, "SELECT type FROM event"), {"ci", "w", "e", "t", "f", "g"})
        assert_sound(clone)

    def test_it_clones_and_pulls_more_than_one_reply_holds(self):
        served, clone, puller = self.blank("served"), self.path("clone"), self.blank()
        add_files(served, noises(24, 500_000))
        address = self.hub(served).fossil
        fossil("clone", url(address), clone)
        fossil("pull", "--once", url(address), "-R", puller)
        self.assert_same(clone, served)
        self.assert_same(puller, served)

    def test_it_pulls_through_clusters_and_gets_the_private_only_on_asking(self):
        served, puller = self.history(), self.blank()
        address, clusters = self.hub(served).fossil, column(served, CLUSTERS)
        fossil("pull", "--once", url(address), "-R", puller)
        self.assertGreater(column(served, CLUSTERS), clusters)
        self.assert_has_just_the_public(puller, served)
        fossil("pull", "--once", "--private", url(address), "-R", puller)
        self.assert_same(puller, served)
        assert_sound(puller)
        assert_sound(served)

    def test_it_pushes_every_type_of_artifact(self):
        served, pusher = self.blank(), self.history()
        address = self.hub(served).fossil
        fossil("push", "--once", url(address), "-R", pusher)
        self.assert_has_just_the_public(served, pusher)
        assert_sound(served)
        fossil("push", "--once", "--private", url(address), "-R", pusher)
        self.assert_same(served, pusher)
        assert_sound(served)

    def test_it_pushes_a_large_file_that_compresses_to_almost_nothing(self):
        served, pusher = self.blank("served"), self.blank()
        added = add_files(pusher, [bytes(12 << 20)])
        fossil("push", "--once", url(self.hub(served).fossil), "-R", pusher)
        self.assertLess(added, hashes(served))

    def test_it_syncs_both_ways_with_each_framing_that_it_has(self):
        served, theirs = self.blank("served"), self.blank()
        address = self.hub(served).fossil
        for seed, option in enumerate(["--verily", "--no-http-compression", "--httptrace"]):
            with self.subTest(option):
                new = add_files(served, noises(3, 99, seed)) | add_files(theirs, noises(3, 88, seed))
                fossil("sync", "--once", option, url(address), "-R", theirs, cwd=self.folder)
                self.assertLess(new, hashes(served) & hashes(theirs))

    def test_it_signs_its_clone_when_nobody_may_not(self):
        served = self.blank()
        rows(served, "UPDATE user SET cap = '' WHERE login = 'nobody'")
        address = self.hub(served).fossil
        try_fossil("clone", url(address, "ada:wrong"), self.path("refused"))
        self.assertFalse(self.path("refused").exists())
        fossil("clone", url(address), self.path("clone"))
        self.assert_same(self.path("clone"), served)


class StockAsServer(StockCase):
    def test_ibid_clones_every_type_of_artifact_and_stock_works_on_in_the_clone(self):
        served, clone = self.history(), self.path("clone")
        address = self.stock_server(served)
        self.ibid_fossil("clone", url(address), clone)
        self.assert_has_just_the_public(clone, served)
        self.assertEqual(project_code(clone), project_code(served))
        assert_sound(clone)

        before, work = hashes(served), self.checkout(clone)
        self.assertEqual((work.folder / "new7").read_text(), "new 7\n")
        work.commit("a")
        self.ibid_fossil("push", clone, url(address))
        self.assertEqual(len(hashes(served) - before), 2)
        self.assertFalse(column(clone, "SELECT rid FROM unsent"))
        assert_sound(served)

    def test_ibid_clones_the_private_on_asking(self):
        served, clone = self.history(), self.path("clone")
        self.ibid_fossil("clone", url(self.stock_server(served)), clone, "--private")
        self.assert_same(clone, served)
        assert_sound(clone)

    def test_ibid_pulls_through_nested_clusters_and_gets_the_private_only_on_asking(self):
        served, puller = self.history(), self.blank()
        address = self.stock_server(served)
        self.ibid_fossil("pull", puller, url(address))
        self.assertEqual(len(column(puller, CLUSTERS)), 2)
        self.assert_has_just_the_public(puller, served)
        assert_sound(puller)
        self.ibid_fossil("pull", puller, url(address), "--private")
        self.assert_same(puller, served)
        assert_sound(puller)

    def test_ibid_pushes_every_type_of_artifact(self):
        served, pusher = self.blank(), self.history()
        address = self.stock_server(served)
        self.ibid_fossil("push", pusher, url(address))
        self.assert_has_just_the_public(served, pusher)
        self.ibid_fossil("push", pusher, url(address), "--private")
        self.assert_same(served, pusher)
        assert_sound(served)

    def test_ibid_clones_and_syncs_more_than_one_message_holds(self):
        served, clone = self.blank(), self.path("clone")
        add_files(served, noises(14, 500_000))
        address = self.stock_server(served)
        self.ibid_fossil("clone", url(address), clone)
        add_files(served, noises(14, 500_000, seed=1))
        add_files(clone, noises(8, 100_000, seed=2))
        self.ibid_fossil("sync", clone, url(address))
        self.assertEqual(len(hashes(clone)), 1 + 14 + 14 + 8)
        self.assert_same(clone, served)


class Privacy(StockCase):
    SECRET = noises(1, 300)[0].hex().encode()

    def with_a_public_delta_on_a_secret(self):
        repository, public = self.blank("keeper"), self.SECRET[:500] + b" and no more"
        add_files(repository, [self.SECRET, public])
        rid, source = (column(repository, "SELECT rid FROM blob WHERE uuid = ?", sha3(content)).pop()
                       for content in (public, self.SECRET))
        self.checkout(repository).fossil("test-content-deltify", rid, source)
        self.assertEqual(rows(repository, "SELECT rid, srcid FROM delta"), {(rid, source)})
        rows(repository, "INSERT INTO private VALUES(?)", source)
        rows(repository, "DELETE FROM unclustered WHERE rid = ?", source)
        return repository

    def assert_kept(self, keeper, other):
        self.assertEqual(hashes(other), public_hashes(keeper))
        self.assertNotIn(sha3(self.SECRET), column(other, "SELECT uuid FROM blob"))
        assert_sound(other)

    def test_a_node_does_not_serve_a_delta_on_a_private_artifact(self):
        keeper, clone, puller = self.with_a_public_delta_on_a_secret(), self.path("clone"), self.blank()
        address = self.hub(keeper).fossil
        fossil("clone", url(address), clone)
        self.assert_kept(keeper, clone)
        fossil("pull", "--once", url(address), "-R", puller)
        self.assert_kept(keeper, puller)

    def test_ibid_does_not_push_a_delta_on_a_private_artifact(self):
        keeper, served = self.with_a_public_delta_on_a_secret(), self.blank()
        self.ibid_fossil("push", keeper, url(self.stock_server(served)))
        self.assert_kept(keeper, served)

    def test_a_change_of_status_follows_the_server(self):
        served, ours = self.blank("served"), self.blank()
        for repository in served, ours:
            add_files(repository, [b"draft"])
        address, draft = self.hub(served).fossil, sha3(b"draft")
        rows(served, "INSERT INTO private SELECT rid FROM blob WHERE uuid = ?", draft)
        rows(served, "DELETE FROM unclustered WHERE rid IN private")
        self.ibid_fossil("sync", ours, url(address), "--private")
        self.assertEqual((private_hashes(served), private_hashes(ours)), ({draft}, {draft}))
        rows(served, "INSERT INTO unclustered SELECT rid FROM private")
        rows(served, "DELETE FROM private")
        self.ibid_fossil("sync", ours, url(address), "--private")
        self.assertEqual(private_hashes(served) | private_hashes(ours), set())


if __name__ == "__main__":
    unittest.main()
