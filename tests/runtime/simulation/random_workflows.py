"""Random workflows in Turtle that use every construct, sound or not."""

PEOPLE = {"ann": ["clerk"], "bob": ["clerk", "manager"], "cy": ["manager"]}
VARIABLES = """
    wf:variable [ wf:name "n" ; wf:type xsd:integer ; wf:default 0 ] ,
        [ wf:name "ok" ; wf:type xsd:boolean ; wf:default true ] ,
        [ wf:name "x" ; wf:type xsd:integer ] ,
        [ wf:name "xs" ; wf:type rdf:JSON ; wf:default "[1, 2, 3]" ] ,
        [ wf:name "ys" ; wf:type rdf:JSON ]
"""
GUARDS = ["?ok", "!?ok", "?n < 3", "?n > 1", "?x > 1", "EXISTS { ex:it ex:seen ?n }"]
AWAITS = ['wf:awaits [ wf:message "m" ; wf:key "?n" ]']
AWAITS += [f'wf:awaits [ wf:signal "{name}" ]' for name in ("bell", "whistle")]
WORKLET = f"""
:worklet a wf:Workflow ; {VARIABLES} ; wf:start :help .
:help a wf:Task ; wf:output "ok" ; wf:next wf:end .
:pick wf:when "?n > 0" ; wf:then :worklet .
"""
ACTIONS = ["SuspendItem", "ContinueItem", "RestartItem", "CompleteItem", "FailItem", "CancelItem"]
ACTIONS += ["SuspendCase", "ContinueCase", "RestartCase", "CompleteCase", "CancelCase"]
EXCEPTIONS = ["Timeout", "Violation", "Suspension", "NoResource", "Failure", "Trigger", "After"]


def minutes(count):
    return f'"PT{count}M"^^xsd:duration'


class RandomWorkflow:
    def __init__(self, random):
        self.random = random
        self.said = {}  # what is said of each node
        self.sources = {}  # the nodes that flow to each
        self.nets = 0
        self.extra = []
        self.net(":main", "wf:Workflow", depth=0)

    def chance(self, share):
        return self.random.random() < share

    def node(self, kind, *statements):
        name = f":{kind[0].lower()}{len(self.said)}"
        self.said[name] = [f"a wf:{kind}", *statements]
        self.members.append(name)
        return name

    def flow(self, source, target, statement="wf:next {}"):
        self.said[source].append(statement.format(target))
        self.sources.setdefault(target, set()).add(source)

    def has(self, node, text):
        return any(statement.startswith(text) for statement in self.said[node])

    def net(self, name, kind, depth):
        outer, self.members = getattr(self, "members", None), []
        self.said[name] = [f"a {kind}", VARIABLES]
        first, last = self.block(self.random.randint(1, 3 - depth), depth)
        if listens := self.chance(0.25):
            first = self.beside_listener(first)
        if depth and self.chance(0.5):
            first, then = self.node("RoutingTask", 'wf:escalates "help"'), first
            self.flow(first, then)
        self.flow(name, first, "wf:start {}")
        self.flow(last, "wf:end")
        tasks = [node for node in self.members if not self.has(node, "a wf:Condition")]
        for task in tasks:
            self.add_exits(task, tasks, name)
        for task in tasks:
            if len(self.sources.get(task, ())) > 1 and not self.has(task, "wf:join"):
                self.said[task].append(
                    f"wf:join wf:{self.random.choice(['XOR'] * 4 + ['OR', 'AND'])}"
                )
        if listens or self.chance(0.2):
            termination = "Implicit" if listens else self.random.choice(["Implicit", "Explicit"])
            self.said[name].append(f"wf:termination wf:{termination}")
        self.said[name] += ["wf:concurrent true"] * self.chance(0.2)
        if kind == "wf:Workflow":
            members = ", ".join(self.random.sample(self.members, min(2, len(self.members))))
            self.extra.append(f":zone a wf:Region ; wf:member {members} .")
            self.add_policy_and_rules(name)
            self.said[name] += ["wf:nestedUndo true"] * self.chance(0.3)
        self.members = outer

    def beside_listener(self, first):
        """Return a node that starts both `first` and an optional task."""
        fork, extra = self.node("RoutingTask"), self.node("Task")
        listener = self.node("RoutingTask", "wf:optional true", self.random.choice(AWAITS))
        for source, target in (fork, first), (fork, listener), (listener, extra), (extra, "wf:end"):
            self.flow(source, target)
        if self.chance(0.5):
            self.flow(listener, listener)
        return fork

    def add_policy_and_rules(self, workflow):
        if self.chance(0.2):
            moment = self.random.choice(["Enabling", "Starting", "Completing"])
            self.said[workflow].append("wf:policy :policy")
            self.extra.append(
                f':policy a wf:Policy ; wf:check [ wf:on wf:{moment} ; wf:requires "?n != 1" ] .'
            )
        for kind in self.random.sample(EXCEPTIONS, 2) if self.chance(0.3) else ():
            steps = self.random.choices([":worklet"] * 3 + [f"wf:{a}" for a in ACTIONS], k=3)
            self.said[workflow].append(f"wf:onException [ wf:on wf:{kind} ; wf:rules :on{kind} ]")
            self.extra.append(f":on{kind} wf:then ( {' '.join(steps)} ) .")

    def block(self, size, depth):
        """Its first node and its last, which has no way out yet."""
        if size == 0:
            task = self.task(depth)
            return task, task
        shape = self.random.choice(
            ["sequence"] * 2 + ["AND", "XOR", "OR", "quorum", "defer", "loop"]
        )
        branches = [self.block(self.random.randint(0, size - 1), depth) for _ in range(2)]
        (first, middle), (second, last) = branches
        if shape == "sequence":
            self.flow(middle, second)
            return first, last
        split, join = self.gate(), self.gate()
        if shape == "loop":
            self.said[split].append("wf:join wf:XOR")
            self.said[join] += ["wf:split wf:XOR", 'wf:set [ wf:name "n" ; wf:value "?n + 1" ]']
            self.flow(split, first)
            self.flow(middle, join)
            self.flow(join, split, 'wf:flow [ wf:when "?n < 3" ; wf:to {} ]')
            self.flow(join, second, "wf:otherwise {}")
            return split, last
        if shape == "XOR" and self.has(split, "a wf:Task"):
            self.said[split].append("wf:split wf:XOR")
            self.flow(split, first, 'wf:flow [ wf:option "left" ; wf:to {} ]')
            self.flow(split, second, 'wf:flow [ wf:option "right" ; wf:to {} ]')
        elif shape in ("XOR", "OR"):
            self.said[split].append(f"wf:split wf:{shape}")
            guard = self.random.choice(GUARDS).replace("{", "{{").replace("}", "}}")
            self.flow(split, first, f'wf:flow [ wf:when "{guard}" ; wf:to {{}} ]')
            self.flow(split, second, "wf:otherwise {}")
        else:
            source = self.node("Condition") if shape == "defer" else split
            if source != split:
                self.flow(split, source)
            self.flow(source, first)
            self.flow(source, second)
        gate = {"defer": "XOR", "quorum": "AND"}.get(shape, shape)
        gate = self.random.choice(["AND", "XOR", "OR"]) if self.chance(0.15) else gate
        self.said[join].append(f"wf:join wf:{gate}")
        self.said[join] += ["wf:structural true"] * (gate == "OR" and self.chance(0.5))
        if shape == "quorum" and gate == "AND":
            self.said[join].append("wf:quorum 1")
        elif shape == "AND" and self.chance(0.15):
            self.said[split].append("wf:threads 2")
            self.said[join] += ["wf:merges 2"] * (gate == "AND")
        self.flow(middle, join)
        self.flow(last, join)
        return split, join

    def gate(self):
        return self.node("RoutingTask" if self.chance(0.7) else "Task")

    def task(self, depth):
        pick = self.random.choice
        kind = pick(
            ["person"] * 4 + ["handler"] * 3 + ["subnet"] * 2 + ["routing", "wait"] * 2 + ["rules"]
        )
        if kind == "routing":
            select = 'wf:select "SELECT (COUNT(*) AS ?x) { ex:it ex:seen ?any }"'
            update = 'wf:update "INSERT DATA { ex:it ex:seen ?n }"'
            delay = f"wf:timer [ wf:after {minutes(10)} ]"
            throws = ['wf:throws "whistle"', 'wf:escalates "help"', 'wf:raises "caught"']
            return self.node("RoutingTask", pick([select, delay, *[update] * 4, *throws]))
        if kind == "wait":
            until = f'wf:until "{pick(GUARDS)}"'
            return self.node(pick(["Task", "RoutingTask"]), pick([until, until, *AWAITS]))
        task = self.node("Task", 'wf:output "ok"')
        said = self.said[task]
        if kind == "subnet" and depth < 2:
            self.nets += 1
            said.append(f"wf:subnet :net{self.nets}")
            self.net(f":net{self.nets}", "wf:Net", depth + 1)
        elif kind == "rules":
            said.append(pick(["wf:rules :pick", 'wf:calls "worklet"']))
        elif kind == "handler":
            said.append('wf:handler "work"')
            said += [f"wf:retry [ wf:attempts 2 ; wf:delay {minutes(1)} ]"] * self.chance(0.5)
            said += [f"wf:breaker [ wf:failures 2 ; wf:resetAfter {minutes(5)} ]"] * self.chance(
                0.2
            )
        elif self.chance(0.5):
            said.append(f'wf:role "{pick(["clerk", "manager", "nobody"])}"')
            said.append(f"wf:allocation wf:{pick(['Offer', 'RoundRobin', 'ShortestQueue'])}")
            said.append(
                f"wf:starts {pick(['wf:ByHand', 'wf:OnAllocation', f'[ wf:after {minutes(5)} ]'])}"
            )
            said += [f"wf:notBy {task}"] * self.chance(0.3) + ['wf:priority "?n"'] * self.chance(
                0.3
            )
        if self.chance(0.25):
            options = [
                "wf:threshold 1",
                "wf:rest wf:Finished",
                "wf:failFast true",
                "wf:from wf:Started",
            ]
            chosen = "".join(f" ; {option}" for option in options if self.chance(0.3))
            if "Finished" not in chosen and "threshold 0" not in chosen and self.chance(0.4):
                chosen += " ; wf:sequential true"
            if self.chance(0.3):
                chosen += f' ; wf:completeWhen "{pick(["wf:size(?ys) > 1", "wf:get(?ys, 1)"])}"'
            each = 'wf:in "xs" ; wf:as "x" ; wf:collect "ok" ; wf:into "ys"'
            said.append(f"wf:forEach [ {each}{chosen} ]")
        if self.chance(0.2):
            undo = f":undo{task[1:]}"
            said.append(f"wf:undo {undo}")
            self.extra.append(
                f"{undo} a wf:Task {pick(['', '; wf:handler ' + chr(34) + 'work' + chr(34)])} ."
            )
        if self.chance(0.15):
            said.append(f'wf:set [ wf:name "n" ; wf:value "{pick(["?n + 1", "?x"])}" ]')
        return task

    def add_exits(self, task, tasks, net):
        said, pick = self.said[task], self.random.choice
        if self.chance(0.12):
            said.append(f"wf:cancels {pick(self.members)}")
        if self.has(task, "a wf:RoutingTask"):
            said += [f"wf:compensates {net}"] * (len(said) == 2 and self.chance(0.3))
            return
        targets = ["wf:end", *(other for other in tasks if not self.has(other, "wf:quorum"))]
        if self.chance(0.2):
            start = pick(["Enabled", "Started"])
            timer = f"wf:timer [ wf:after {minutes(30)} ; wf:from wf:{start} ; wf:onExpiry {{}} ]"
            self.flow(task, pick(["wf:continue", pick(targets)]), timer)
        if self.chance(0.1):
            said.append(f"wf:reminder [ wf:after {minutes(7)} ; wf:every {minutes(20)} ]")
        if self.chance(0.2):
            self.flow(task, pick(targets), 'wf:onError [ wf:code "caught" ; wf:to {} ]')
        if self.has(task, "wf:subnet") and self.chance(0.6):
            interrupts = "wf:interrupts true ;" * self.chance(0.3)
            to = pick([each for each in targets if each != task])
            self.flow(task, to, f"wf:onEscalation [ {interrupts} wf:to {{}} ]")

    def turtle(self):
        nodes = (f"{name} " + " ;\n    ".join(said) + " ." for name, said in self.said.items())
        return "\n".join([*nodes, *self.extra, WORKLET])
