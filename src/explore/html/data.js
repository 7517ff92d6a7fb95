// The recorded run. mod.rs writes it; a function or a graph is parsed when it is first shown.

const records = $("data").textContent.split("\n");
const index = JSON.parse(records[0]);
const functions = index.functions.map(([name, before, after], number) => ({ name, before, after, number }));

/** Turns arrays into objects with these fields. */
const named = (fields, rows) => {
  const names = fields.split(" ");
  return rows.map((row) => {
    const object = {};
    names.forEach((name, at) => (object[name] = row[at]));
    return object;
  });
};

/** A stage is one rule's turn in one round; 0 is the input. */
const roundOf = (stage) => Math.floor(stage / 2 ** 40);
const ruleOf = (stage) => index.rules[stage % 2 ** 20];
const factNames = (table, bits) => table.filter(([bit]) => bit & bits).map(([, name]) => name);

const graphs = new Map();

function loadGraph(number) {
  if (graphs.has(number)) return graphs.get(number);
  const [rows, paths, sites, unbalanced] = JSON.parse(records[1 + functions.length + number]);
  const nodes = named("op inputs home level made merged", rows);
  // A home is the site that a state comes after or, below 0, the edge that it starts.
  const homes = Map.groupBy(nodes.keys(), (id) => nodes[id].home);
  const stages = new Set(nodes.flatMap((node) => [node.made, node.merged?.[0] ?? 0]));
  graphs.set(number, { nodes, paths, sites, unbalanced, homes, stages });
  return graphs.get(number);
}

/** The first node of the class that a node is in at a stage. */
function classOf(graph, id, stage) {
  while (graph.nodes[id].merged?.[0] <= stage) id = graph.nodes[id].merged[1];
  return id;
}

function loadFunction(number) {
  const [rows, passing, operations, notes, objects, orders, views] = JSON.parse(records[1 + number]);
  const f = { ...functions[number], notes, orders: orders.map((runs) => ({ runs })), insts: new Map() };
  f.rows = named("inst line same before after", rows);
  let label = "entry";
  f.rows.forEach((row, at) => {
    if (row.same) row.after = row.before;
    const text = row.before ?? row.after;
    if (at > 0 && text[0] !== " ") label = text.replace(/(\(.*\))?:$/, "");
    if (row.inst != null && !f.insts.has(row.inst))
      f.insts.set(row.inst, { row: at, line: row.line, text: text.trim(), label });
  });
  for (const [inst, , text] of passing) if (!f.insts.has(inst)) f.insts.set(inst, { line: 0, text });

  f.operations = new Map();
  const all = named("inst text position fate story rules blockers stopped successors view", operations);
  for (const op of all) for (const inst of op.successors) f.operations.set(inst, op);
  for (const op of all) f.operations.set(op.inst, op);

  f.views = named("title isThread adopted order values start sites edges pieces", views);
  f.objects = named("root names skipped", objects).map((object) => ({ ...object, views: [] }));
  const byRoot = new Map(f.objects.map((object, at) => [object.root, at]));
  f.views.forEach((view, at) => {
    // What is not counted, such as a weak slot or a pool, is an object only through its windows.
    if (!view.values.some(([root]) => byRoot.has(root))) {
      const [root, name] = view.values[0];
      byRoot.set(root, f.objects.push({ root, names: [name], views: [] }) - 1);
    }
    view.objects = view.values.map(([root]) => byRoot.get(root)).filter((object) => object != null);
    for (const object of view.objects) f.objects[object].views.push(at);
  });
  f.names = new Map(f.objects.flatMap((object, at) => object.names.map((name) => [name, at])));
  return f;
}

/** Fills in a view that is about to be shown. */
function openView(f, view) {
  if (view.stages) return view;
  const order = f.orders[view.order];
  order.insts ??= order.runs.flatMap(([first, length]) => Array.from({ length }, (_, at) => first + at));
  order.positions ??= new Map(order.insts.map((inst, pos) => [inst, pos]));
  view.instAt = (pos) => order.insts[Math.min(pos, order.insts.length - 1)];
  view.textAt = (pos) => f.insts.get(view.instAt(pos)) ?? { line: 0, text: "(part of a refused result)" };
  view.positions = order.positions;
  view.sites = named("start end spare slack facts notable countIn countOut chosen skipsNull", view.sites);
  view.edges = named("from to label members removed extracted added runs before after", view.edges);
  view.pieces = named("graph status exact sites edges", view.pieces);
  for (const site of view.sites) Object.assign(site, { into: [], out: [] });
  const stages = new Set([0]);
  view.pieces.forEach((piece, number) => {
    Object.assign(piece, { number, graph: loadGraph(piece.graph) });
    piece.graph.stages.forEach((stage) => stages.add(stage));
    piece.sites.forEach((site, local) => Object.assign(view.sites[site], { piece, local }));
    piece.edges.forEach((edge, local) => Object.assign(view.edges[edge], { piece, local }));
  });
  for (const edge of view.edges) {
    [edge.source, edge.target] = [view.sites[edge.from], view.sites[edge.to]];
    edge.home = edge.source?.piece ? edge.source.local : -1 - edge.local;
    edge.source?.out.push(edge);
    edge.port = edge.target ? edge.target.into.push(edge) - 1 : 0;
  }
  // A very deep or very long thread is first taken apart into its pairs, each with a start of its own.
  view.isLayered = view.edges.filter((edge) => !edge.source).length > 1;
  view.stages = [...stages].sort((a, b) => a - b);
  return view;
}

/** `retain %x`. */
function operationText(view, [name, operands]) {
  return `${name} ${operands.map((it) => (typeof it === "string" ? it : view.values[it][1])).join(", ")}`;
}

/** `line 4` or `lines 4 to 9`. */
function siteText(view, site) {
  const [first, last] = [view.textAt(site.start), view.textAt(Math.max(site.start, site.end - 1))];
  if (site.into.length > 1 && site.start === site.end) return `the start of ${first.label ?? "a block"}`;
  if (!first.line) return `“${shorten(first.text, 24)}”`;
  return first === last || !last.line ? `line ${first.line}` : `lines ${first.line} to ${last.line}`;
}

/** The site that a node's state comes after, if any. */
function siteBefore(view, piece, node) {
  return node.home >= 0 ? view.sites[piece.sites[node.home]] : view.edges[piece.edges[-1 - node.home]].source;
}

function nodeText(view, piece, node) {
  const site = siteBefore(view, piece, node);
  if (node.op) return operationText(view, node.op);
  if (node.inputs.length) return `${node.inputs.length > 1 ? "join at" : "step"} ${siteText(view, site)}`;
  return site ? `after ${siteText(view, site)}` : "start";
}
