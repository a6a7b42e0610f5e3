"""What the topic of accuracy adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.accuracy import judging, measuring, perils, presenting

ACCURACY = Topic(
    question=CommitteeQuestion.ACCURACY,
    from_scores=[
        measuring.measure_calibration,
        measuring.search_segments,
        measuring.measure_tails,
        measuring.measure_all_rows,
    ],
    from_model=[measuring.measure_perils, measuring.measure_decided_level],
    checks=[judging.OVERALL_AE, judging.BY_PERIL, judging.SEGMENT_AE, judging.TAILS],
    sections={
        "accuracy": presenting.accuracy,
        "segments": presenting.where_to_look,
        "one_ways": presenting.one_ways,
        "perils": perils.by_peril,
    },
)
