import pytest

from tests.support.repo import CONFIG, STEPS, step

THREE = [step("a", ["a/"]), step("b", ["b/"]), step("extra", ["a/"], optional=True)]


def test_optional_is_offered_even_when_all_run(repo):
    plan = repo.project(THREE, run_all=["csrc/", "!csrc/cpu/"]).plan(["csrc/x.cu"])
    assert plan.running == {"a", "b"}
    assert plan.offered == {"extra"}
    assert plan.why("b") == "run-all"
    assert repo.plan(["csrc/cpu/x.c"]).running == set()


def test_a_rule_can_include_optional_steps(repo):
    repo.project(THREE, {"when": [{"if": "true", "optional": True}]})
    assert repo.plan(["a/x"]).running == {"a", "extra"}


def test_undeclared_and_always(repo):
    steps = [step("free"), step("image-build", ["x/"]), step("a", ["a/"])]
    assert repo.project(steps, always=["image-*"]).plan(["z"]).running == {"free", "image-build"}
    assert repo.project(steps, {"undeclared": "skip"}).plan(["z"]).running == set()


def test_docs_only_uploads_nothing_not_even_blocks(repo):
    repo.project([*THREE, step("free")], {"unselected": "block"}, skip_if_only=["docs/", "**/*.md"], always=["a"])
    plan = repo.plan(["a/README.md", "docs/x.png"])
    assert plan.uploads == []
    assert plan.offered == set()
    assert plan.why("a") == "skip-if-only"
    assert "a" in repo.plan(["docs/x.png", "other.py"]).running
    assert "free" in repo.plan([]).running


@pytest.mark.parametrize("entry", ["docs/", "docs/api", "docs/**/*.md", "**/*.md", "docs/api/x.md"])
def test_a_docs_build_runs_on_docs_only(repo, entry):
    steps = [step("image", ["i/"]), step("docs", ["src/", entry], depends_on="image"), step("all", ["**"])]
    assert repo.project(steps, skip_if_only=["docs/", "**/*.md"]).plan(["docs/api/x.md"]).running == {"docs", "image"}


def test_fallback_runs_the_lane_unless_another_file_selects_a_step(repo):
    repo.project([*THREE, step("h", ["helpers/"]), step("free")], fallback=["helpers/"])
    assert repo.plan(["helpers/x.py", "unwatched"]).running == {"a", "b", "h", "free"}
    assert repo.plan(["helpers/x.py", "a/x"]).running == {"a", "h", "free"}


def test_a_match_on_a_step_that_does_not_run_leaves_the_fallback_on(repo):
    repo.project([step("a", ["a/"]), step("o", ["o/"], optional=True)], fallback=["helpers/"])
    assert repo.plan(["helpers/x", "o/x"]).why("a") == "fallback"


def test_only_runs_steps_of_any_lane_with_their_prerequisites(repo, monkeypatch):
    repo.project([step("image", ["i/"]), *THREE])
    repo.write(
        {
            "n.yml": {"steps": [step("soak", depends_on="image")]},
            CONFIG: {"lanes": {"ready": STEPS, "nightly": "n.yml"}},
        }
    )
    plan = repo.plan(["a/x"], "--only", "soak,extra")
    assert plan.running == {"soak", "extra", "image"}
    assert plan.offered == set()
    assert len(plan.uploaded) == 3
    assert not any(lane["complete"] for lane in plan.lane_details)
    monkeypatch.setenv("BK_DYNAMIC_ONLY", '["b"]')
    assert repo.plan(["a/x"]).running == {"b"}
    assert 'did you mean "soak"?' in repo.refusal("--only", "sook")


class TestEditedDefinitions:
    @pytest.fixture
    def edit(self, repo):
        def write(command="make", key=("k/",), queue="gpu", image="build", env="1", more=(), mirror="m1"):
            steps = [
                step("cmd", ["c/"], command=command),
                step("keyed", "k"),
                step("gpu", ["g/"], device="gpu", mirror={"other": {"device": mirror}}),
                step("user", ["u/"], depends_on="image"),
                *more,
            ]
            presets = {"gpu": {"agents": {"queue": queue}}, "m{1,2}": {"agents": {"queue": "{{device}}"}}}
            repo.project(
                {"env": {"E": env}, "steps": steps},
                registry="r.yml",
                support="s.yml",
                hardware={"presets": "h.yml"},
                mirrors={"other": {}},
            )
            repo.write(
                {"r.yml": {"source_file_dependencies": {"k": list(key)}}, "h.yml": {"mirror_hardwares": presets}}
            )
            repo.commit({"s.yml": {"steps": [step("image", command=image)]}})

        write()
        repo.branch()
        return write

    @pytest.mark.parametrize(
        ("change", "running"),
        [
            ({"command": "make test"}, {"cmd"}),
            ({"key": ("k/", "more/")}, {"keyed"}),
            ({"queue": "big"}, {"gpu"}),
            ({"mirror": "m2"}, {"other-gpu"}),
            ({"image": "build --new"}, {"user", "image"}),
            ({"more": [step("new", ["n/"])]}, {"new"}),
            ({"env": "2"}, {"cmd", "keyed", "gpu", "other-gpu", "user", "image"}),
        ],
    )
    def test_only_the_edited_run(self, repo, edit, change, running):
        edit(**change)
        assert repo.plan("main...change").running == running

    def test_a_comment_edits_nothing(self, repo, edit):
        repo.commit({STEPS: "# A comment.\n" + (repo.path / STEPS).read_text()})
        assert repo.plan("main...change").running == set()

    def test_without_a_base_all_that_draw_on_the_file_run(self, repo, edit):
        assert repo.plan(["r.yml"]).running == {"keyed"}
        assert repo.plan(["h.yml"]).running == {"gpu", "other-gpu"}
        assert repo.plan(["s.yml"]).running == {"user", "image"}
        assert len(repo.plan([CONFIG]).running) == 6

    def test_a_broken_base_is_no_base(self, repo, edit):
        good = (repo.path / STEPS).read_text()
        broken = repo.commit({STEPS: "steps: ["})
        repo.commit({STEPS: good})
        assert len(repo.plan(f"{broken}..HEAD").running) == 6


def test_editing_the_target_of_a_linked_step_file_counts(repo):
    repo.write(
        {"real.yml": {"steps": [step("a", ["a/"]), step("b", ["b/"])]}, CONFIG: {"lanes": {"ready": "link.yml"}}}
    )
    (repo.path / "link.yml").symlink_to("real.yml")
    repo.commit()
    repo.branch().commit({"real.yml": {"steps": [step("a", ["a/"], command="new"), step("b", ["b/"])]}})
    assert repo.plan("main...change").running == {"a"}


def test_fallback_runs_the_steps_without_paths_that_the_lane_would_skip(repo):
    plan = repo.project([step("a", ["a/"]), step("bare")], {"undeclared": "skip"}, fallback=["ci/"]).plan(["ci/x"])
    assert plan.running == {"a", "bare"}
    assert plan.why("bare") == "fallback"


@pytest.mark.parametrize("fields", [{"skip": True}, {"branches": "release"}])
def test_a_step_that_buildkite_skips_leaves_the_fallback_on(repo, fields):
    repo.project([step("a", ["a/"], **fields), step("b", ["b/"])], fallback=["ci/"])
    assert repo.plan(["ci/x", "a/x"]).running == {"b"}


def test_only_runs_a_group_whose_steps_are_all_optional(repo):
    inner = [step("a", optional=True), step("b", optional=True)]
    groups = [
        {"group": "G", "key": "g", "steps": inner},
        {"group": "H", "key": "h", "optional": True, "steps": [step("c")]},
    ]
    repo.project([*groups, {"group": "M", "key": "m", "steps": [step("d"), step("e", optional=True)]}])
    assert repo.plan(["x"], "--only=g,h,m").running == {"a", "b", "c", "d"}


def test_only_gives_an_untriggered_lane_its_rules_variables(repo):
    lanes = {"ready": "ready.yml", "soak": {"files": "soak.yml", "when": [{"if": "false", "env": {"HOURS": "8"}}]}}
    repo.project([], lanes=lanes).write({"ready.yml": [step("a")], "soak.yml": [step("long")]})
    assert repo.plan(["x"], "--only=long").uploaded["long"]["env"] == {"HOURS": "8"}


@pytest.mark.parametrize("ignored", ["docs/**", "docs/*", "docs/**/*"])
def test_a_step_that_watches_the_docs_folder_runs_however_that_is_written_in_skip_if_only(repo, ignored):
    repo.project([step("docs", ["docs/"]), step("any")], skip_if_only=[ignored])
    assert repo.plan(["docs/a.md"]).running == {"docs"}


@pytest.mark.parametrize("entry", ["app/[id]/", "./app/[id]/", "/app/[id]", "app/[id]/**"])
def test_a_folder_with_brackets_in_its_name_is_watched_however_its_path_starts(repo, entry):
    assert repo.project([step("a", [entry])]).plan(["app/[id]/page.tsx"]).running == {"a"}


def test_fallback_starts_a_deploy_that_has_no_paths(repo):
    steps = [step("bare", deploys=True), step("ship", ["api/"], deploys=True)]
    plan = repo.project(steps, {"undeclared": "skip"}, fallback=["ci/"]).plan(["ci/x"])
    assert plan.running == {"bare"}
    assert plan.offered == {"ship"}


@pytest.mark.parametrize(("config", "verdict"), [({"run_all": ["api/README.md"]}, "run"), ({}, "skipped")])
def test_a_file_in_run_all_is_no_docs_change_for_a_deploy(repo, config, verdict):
    repo.project([step("ship", ["api/"], deploys=True)], skip_if_only=["**/*.md"], **config)
    assert repo.plan(["api/README.md"]).step("ship")["verdict"] == verdict


def test_a_block_with_paths_of_its_own_is_uploaded_for_them(repo):
    gate = {"block": "Reviewed?", "key": "ok", "source_file_dependencies": ["schema/"]}
    assert repo.project([gate, step("t", ["t/"])]).plan(["schema/a.sql"]).running == {"ok"}


@pytest.mark.parametrize(
    "idle", [{"block": "Go?", "key": "go"}, step("off", **{"if": "false"}), step("off", skip=True)], ids=str
)
def test_only_runs_a_groups_optional_steps_if_the_others_do_no_work(repo, idle):
    repo.project([{"group": "G", "key": "g", "steps": [idle, step("slow", optional=True)]}])
    assert "slow" in repo.plan(["x"], "--only=g").running


@pytest.mark.parametrize("fields", [{"if": "false"}, {"skip": True}])
def test_only_says_so_if_the_step_cannot_run(repo, fields):
    plan = repo.project([step("image", ["i/"]), step("t", depends_on="image", **fields)]).plan(["x"], "--only=t")
    assert plan.running == set()
    assert [warning["rule"] for warning in plan.warnings] == ["not-run"]


def test_the_keys_of_our_own_steps_are_ignored_among_those_asked_for(repo):
    repo.project([step("a", ["a/"]), step("b", ["b/"])])
    ours = "bk-dynamic-close,bk-dynamic-close-again,bk-dynamic-offer-b,bk-dynamic-wait-1"
    assert repo.plan(["b/x"], "--only", f"a,{ours}").running == {"a"}
    assert repo.plan(["b/x"], "--only", ours).running == {"b"}
