"""Has aries-val judge a plan in the competition's format, on the problem as Unified Planning reads it."""

from itertools import product

from unified_planning.engines import ValidationResultStatus
from unified_planning.io import PDDLReader
from unified_planning.plans import ActionInstance, HierarchicalPlan, SequentialPlan
from unified_planning.plans.hierarchical_plan import Decomposition, MethodInstance
from up_aries import AriesVal


def accepts(domain, problem, text):
    problem = PDDLReader().parse_problem(str(domain), str(problem))
    plan = _Reading(problem, text).plan
    validator = AriesVal()
    validator.skip_checks = True
    return validator.validate(problem, plan).status == ValidationResultStatus.VALID


class _Reading:
    """The format leaves out a method's own parameters, so they are found again from its subtasks and precondition."""

    def __init__(self, problem, text):
        self.problem, self.flat = problem, []
        self.expressions = problem.environment.expression_manager
        self.true = {self.atom(f, {}) for f, value in problem.explicit_initial_values.items() if value.is_true()}
        self.lines = {line.split()[0]: line.split()[1:] for line in text.lower().splitlines()[1:-1]}
        tree = self.network(problem.task_network, self.lines["root"])
        self.plan = HierarchicalPlan(SequentialPlan(self.flat), tree)

    def ordered(self, network):
        return [network.get_subtask(label) for label in network.total_order()]

    def network(self, network, ids):
        return Decomposition({t.identifier: self.node(id) for t, id in zip(self.ordered(network), ids, strict=True)})

    def objects(self, names):
        return tuple(self.expressions.ObjectExp(self.problem.object(name)) for name in names)

    def node(self, id):
        name, *words = self.lines[id]
        if "->" not in words:
            action = self.problem.action(name)
            values = dict(zip([each.name for each in action.parameters], words, strict=True))
            self.true -= {self.atom(e.fluent, values) for e in action.effects if e.value.is_false()}
            self.true |= {self.atom(e.fluent, values) for e in action.effects if e.value.is_true()}
            self.flat.append(ActionInstance(action, self.objects(words)))
            return self.flat[-1]
        arrow = words.index("->")
        method, ids = self.problem.method(words[arrow + 1]), words[arrow + 2 :]
        values = dict(zip([each.name for each in method.achieved_task.parameters], words, strict=False))
        for subtask, child in zip(self.ordered(method), ids, strict=True):
            pairs = zip(subtask.parameters, self.lines[child][1:], strict=False)
            values |= {term.parameter().name: word for term, word in pairs if term.is_parameter_exp()}
        free = [each for each in method.parameters if each.name not in values]
        for chosen in product(*(self.problem.objects(each.type) for each in free)):
            values |= {each.name: value.name for each, value in zip(free, chosen, strict=True)}
            if all(self.holds(condition, values) for condition in method.preconditions):
                break
        parameters = self.objects(values[each.name] for each in method.parameters)
        return MethodInstance(method, parameters, self.network(method, ids))

    def atom(self, node, values):
        return node.fluent().name, *(values.get(str(arg), str(arg)) for arg in node.args)

    def holds(self, node, values):
        """Only steers the choice of parameters, so what it does not know passes."""
        if node.is_and():
            return all(self.holds(part, values) for part in node.args)
        if node.is_not() and node.arg(0).is_fluent_exp():
            return not self.holds(node.arg(0), values)
        return not node.is_fluent_exp() or self.atom(node, values) in self.true
