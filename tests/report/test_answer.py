import pytest

import distimp as di
from distimp.report.answer import Answer
from distimp.report.changes import changes
from distimp.report.view import View


@pytest.mark.parametrize(
    ("shape", "headline"),
    [
        ("one window", "The model has skill."),
        ("rolling", "The model has skill in the last window."),
        ("no skill", "The model shows no skill in the last window."),
        ("too few dates", "Skill could not be tested in the last window."),
        ("mdi alone", "Skill was not tested."),
        ("never split", "The model learned nothing."),
    ],
)
def test_the_headline_says_whether_there_is_skill(result_of, shape, headline):
    assert Answer(View(result_of(shape))).headline == headline


@pytest.mark.parametrize("shape", ["no skill", "too few dates", "never split"])
def test_a_model_without_skill_ranks_and_keeps_nothing(result_of, shape):
    answer = Answer(View(result_of(shape)))
    assert answer.leaders.empty
    assert answer.keep.startswith("Nothing can be kept or ranked")


def test_the_planted_truth_is_told(result_of):
    result = result_of("rolling")
    answer = Answer(View(result))
    assert answer.leaders[["label", "verdict"]].to_numpy()[:2].tolist() == [
        ["steady (2)", "keep"],
        ["early", "fading"],
    ]
    assert answer.keep == f"Keep 1 of 5 groups, through {result.select()[0]}."
    assert [name for name, _ in answer.fading] == ["early"]
    assert "steady still leads." in changes(answer)


def test_a_group_that_halved_and_is_still_kept_is_told_as_both(study):
    frame = study.planted()
    frame["ret"] += frame["early"] * (0.2 + 0.4 * (frame.index < len(frame) // 2))
    answer = Answer(View(study.run(frame)))
    [(name, reason)] = answer.fading
    assert name == "early (still kept)" and reason.endswith("but still helps.")
    assert "early" in answer.kept


def test_a_loss_is_told_against_the_constant(result_of):
    result = result_of("late learner")
    last, evidence = result.skill.iloc[-1], Answer(View(result)).evidence
    assert f"log-loss {last['score']:.4g} against {last['baseline']:.4g} for a constant" in evidence
    assert evidence.endswith("Skill in 1 of 3 windows. Nothing was learned in 2 windows.")


def test_changes_are_those_since_the_window_before(result_of):
    assert changes(Answer(View(result_of("one window")))) == []
    result = result_of("late learner")
    skill, kept, *_ = changes(Answer(View(result)))
    assert skill.startswith("Skill appeared.")
    assert kept.startswith("Newly kept: I_1")


def test_lost_skill_ends_what_was_kept(study):
    frame = study.planted(80)
    frame.loc[len(frame) // 2 :, "ret"] = study.planted(80, strength=0)["ret"]
    told = changes(Answer(View(study.run(frame, windows=di.Windows(40)))))
    assert told[0].startswith("Skill was lost.")
    assert told[1].startswith(("Newly fading: ", "No longer kept: "))
    assert not any("lead" in change for change in told)


def test_the_figures_beside_a_verdict_are_those_behind_it(result_of):
    result = result_of("rolling")
    kept = Answer(View(result)).leaders.iloc[0]
    assert f"is {kept['mean']:.3g} ± {kept['se']:.2g} (q = {kept['q_value']:.2g})" in kept["reason"]
    assert kept["mean"] not in result.summary()["mean"].to_numpy()
