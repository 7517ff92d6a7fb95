// The side panel: the chosen operation or class, the rule of the current step, and the view as a whole.

/** The most items that a list spells out. */
const MAX_ITEMS = 40;

const heading = (text) => html("h2", {}, text);
const paragraph = (...parts) => html("p", {}, parts);

function items(all, item) {
  const more = all.length > MAX_ITEMS && html("p", { class: "dim" }, `… and ${all.length - MAX_ITEMS} more`);
  return [all.slice(0, MAX_ITEMS).map(item), more];
}

function ruleCard(rule) {
  const body = [paragraph(html("code", {}, rule.text)), html("p", { class: "dim" }, rule.reason)];
  return html("details", {}, html("summary", {}, html("code", {}, rule.name)), body);
}

function jump(f, inst, style) {
  const { line, text } = f.insts.get(inst) ?? { text: "(an operation that is gone)" };
  return html(
    "button",
    { class: `jump ${style}`, "data-show": inst },
    `${line ? `${line}: ` : ""}${shorten(text, 160)}`,
  );
}

function aboutInstruction({ f, inst }) {
  const op = f.operations.get(inst);
  if (!op) return [heading("Instruction"), paragraph(html("code", {}, f.insts.get(inst).text))];
  const cards = (title, names) =>
    names.length > 0 && [
      heading(title),
      index.rules.filter((rule) => names.includes(rule.name)).map(ruleCard),
    ];
  const line = f.insts.get(op.inst)?.line;
  return [
    heading(`${op.text}${line ? `, line ${line}` : ""}`),
    op.position && html("p", { class: "dim" }, op.position),
    html("p", { id: "story" }, op.story),
    op.blockers.length > 0 && [
      heading("Because of"),
      items([...new Set(op.blockers)], (it) => jump(f, it, "blocker")),
    ],
    op.successors.length > 0 && [heading("Now"), items(op.successors, (it) => jump(f, it, "added"))],
    cards("Rules", op.rules),
    op.stopped.length > 0 && [
      heading("Guards that fail"),
      op.stopped.map(([guard, name]) =>
        ruleCard({ ...index.rules.find((rule) => rule.name === name), name: `${guard}, in ${name}` }),
      ),
    ],
  ];
}

function aboutClass(state) {
  const [view, piece, stage] = [state.open(), state.piece(), state.stage()];
  const { graph } = piece;
  const id = classOf(graph, state.chosen[1], stage);
  const site = siteBefore(view, piece, graph.nodes[id]);
  const members = graph.nodes.filter(
    (node, other) => node.made <= stage && classOf(graph, other, stage) === id,
  );
  const when = (at) => `${ruleOf(at).name} in round ${roundOf(at)}`;
  const member = (node) =>
    html(
      "li",
      {},
      html("code", {}, nodeText(view, piece, node)),
      " ",
      html(
        "span",
        { class: "dim" },
        [
          node.made ? `made by ${when(node.made)}` : "there from the start",
          node.merged?.[0] <= stage && node.merged[0] !== node.made && `joined by ${when(node.merged[0])}`,
          node.op && `costs ${node.op[2]} a run`,
        ]
          .filter(Boolean)
          .join(", "),
      ),
    );
  const fact = (name, value) => html("li", {}, `${name}: `, html("b", {}, String(value)));
  const guards = (table, bits) => factNames(table, bits).join(", ") || "none";
  const facts = [
    view.isThread && fact("count", (site?.countOut ?? view.start[1]) + graph.nodes[id].level),
    view.isThread &&
      site && [
        fact("the input's count there", site.countOut),
        fact("references that are spare", site.spare),
        fact("references that nothing there needs", site.slack),
      ],
    site && fact("guards that hold there", guards(index.siteFacts, site.facts)),
    !view.isThread &&
      view.values.map(([, name, bits]) =>
        fact(`guards that hold of ${name}`, guards(index.valueFacts, bits)),
      ),
  ];
  return [
    heading(`Class ${site ? `after ${siteText(view, site)}` : "at the start"}`),
    html("ul", { id: "facts" }, facts),
    piece.status === "skipped" &&
      html("p", { class: "dim" }, "The optimizer skipped this piece, since no rule could make it cheaper."),
    heading(plural(members.length, "node")),
    html("ul", {}, items(members, member)),
  ];
}

function aboutStage(state) {
  const stage = state.stage();
  if (state.isDone() || stage === 0) return [];
  let [made, joined] = [0, 0];
  for (const node of state.open().pieces.flatMap((piece) => piece.graph.nodes)) {
    made += node.made === stage;
    joined += node.merged?.[0] === stage;
  }
  const effect = paragraph(`It made ${plural(made, "node")} and ${plural(joined, "union")}.`);
  return [heading(`Round ${roundOf(stage)}`), effect, fill(ruleCard(ruleOf(stage)), { open: "" }, [])];
}

function aboutView(state) {
  const [object, view] = [state.f.objects[state.object], state.open()];
  const threadless = object?.skipped && !object.views.some((it) => state.f.views[it].isThread);
  const skipped =
    threadless &&
    html(
      "p",
      { id: "skipped" },
      `Placement skipped ${object.names[0]}, so it has no thread: ${object.skipped}.`,
    );
  if (!view) return [skipped];
  const having = (status) => view.pieces.filter((piece) => piece.status === status).length;
  const size = view.pieces.reduce((sum, piece) => sum + piece.graph.nodes.length, 0);
  const [changed, unchanged, left] = ["changed", "unchanged", "skipped"].map(having);
  const pieces = (count) => (view.pieces.length === 1 ? "It" : plural(count, "piece"));
  const outcomes = [
    changed && `${pieces(changed)} got cheaper.`,
    unchanged && `${pieces(unchanged)} held nothing cheaper.`,
    left &&
      `${pieces(left)} lacked what any rule needs to gain, such as both a retain and a release, and so got skipped.`,
  ];
  return [
    heading(view.isThread ? "This thread" : "This window"),
    paragraph(
      `${plural(view.sites.length, "site")}, ${plural(size, "node")}. ${outcomes.filter(Boolean).join(" ")}`,
    ),
    view.isLayered &&
      paragraph(
        "The thread is very deep or very long, so each spare pair was solved alone. A later run has the rest.",
      ),
    changed > 0 &&
      !view.adopted &&
      paragraph(
        "The result was not adopted: another attempt was cheaper, a change nearby came first, or the fuel ran out.",
      ),
    view.pieces.some((piece) => piece.graph.unbalanced) &&
      paragraph("A rule equated states of different counts, so the e-graph was not used."),
    view.pieces.some((piece) => !piece.exact) &&
      paragraph("A budget ran out, so the result is not proven cheapest."),
    skipped,
  ];
}

function details(state) {
  const chosen = state.chosen ? aboutClass(state) : state.inst != null && aboutInstruction(state);
  const hint = html(
    "p",
    { class: "dim" },
    "Choose an operation to see its fate, or a circle to see its class.",
  );
  return [state.open() && aboutStage(state), chosen || hint, aboutView(state)];
}
