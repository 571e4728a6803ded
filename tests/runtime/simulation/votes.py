"""A vote ends with the ballot that gives a majority, and counts each ballot once."""

from runtime.simulation.subject import Subject

COMMITTEE = """
:committee a wf:Workflow ; wf:start :vote ; wf:variable [ wf:name "votes" ; wf:type rdf:JSON ] .
:vote a wf:Task ; wf:next wf:end ;
    wf:forEach [ wf:count 3 ; wf:as "member" ; wf:collect "yes" ; wf:into "votes" ;
        wf:completeWhen "wf:tally(?votes, true) >= 2 || wf:tally(?votes, false) >= 2" ] .
"""


class Votes(Subject):
    CONSTRUCTS = ("vote: ended early", "vote: all voted")

    def __init__(self, simulation, seed):
        super().__init__(simulation, seed)
        self.case, self.cast = None, {}
        simulation.load(COMMITTEE)

    def moves(self):
        return [(1, self.vote)]

    def vote(self):
        if self.case is None:
            self.case, self.cast = self.engine.launch("committee").id, {}
        ballot, yes = self.pick(self.engine.items(self.case)), self.chance(0.5)
        self.engine.complete(ballot.id, {"yes": yes})
        self.cast[ballot.data["member"]] = yes

    def removed(self, case, how):
        if case == self.case:
            self.case = None

    def check(self):
        if self.case is None:
            return
        votes, case = (
            [yes for _, yes in sorted(self.cast.items())],
            self.simulation.cases[self.case],
        )
        if 2 in (votes.count(True), votes.count(False)):
            assert (case.status, case.data["votes"]) == ("completed", votes)
            self.reach("vote: all voted" if len(votes) == 3 else "vote: ended early")
            self.case = None
        else:
            members = {ballot.data["member"] for ballot in self.engine.items(self.case)}
            assert members == {1, 2, 3} - self.cast.keys()
