from treesearch.evaluation.segment_scores import segment_scores
from treesearch.model.timeline import Segment


def test_a_segment_needs_the_label_and_the_overlap_and_each_scene_counts_once():
    marked = [Segment("a", 0, 100), Segment("b", 200, 300), Segment("a", 400, 500)]
    found = [Segment("a", 0, 25), Segment("a", 50, 100), Segment("a", 200, 300)]
    scores = segment_scores([(marked, [*found, Segment("a", 476, 500)]), (marked[:1], [])])
    assert (scores["precision"], scores["recall"], scores["f1"]) == (0.25, 0.25, 0.25)
