// The selection, and everything that changes it. The address holds a copy.

const state = {
  f: null,
  /** Indices, or null: an object and a view of the function, and a step of that view. No step means the end. */
  object: null,
  view: null,
  step: null,
  inst: null,
  /** A class, as a piece and a node. */
  chosen: null,
  blockers: new Set(),
  isRelated: () => false,

  open() {
    return this.view == null ? null : openView(this.f, this.f.views[this.view]);
  },
  picture() {
    const view = this.open();
    return view && (view.picture ??= new (view.isThread ? ThreadPicture : WindowPicture)(view));
  },
  /** The last step comes after all stages, and shows what was extracted. */
  steps() {
    return this.open()?.stages.length ?? 0;
  },
  isDone() {
    return this.step == null;
  },
  stage() {
    return this.open().stages[this.step] ?? Infinity;
  },
  piece() {
    return this.open().pieces[this.chosen[0]];
  },
  isChosen(piece, id) {
    const of = (node) => classOf(piece.graph, node, this.stage());
    return this.chosen?.[0] === piece.number && of(this.chosen[1]) === of(id);
  },
};

let listed = functions;
let saving;
const list = new Lines($("functions"), (at) =>
  functionLine(listed[at], listed[at].number === state.f?.number),
);
const program = new Lines($("program"), (at) => programLine(state, state.f.rows[at]));

function search() {
  const words = $("search")
    .value.toLowerCase()
    .split(/\s+/)
    .map((word) => word.replace(/^@/, ""));
  const key = { order: () => 0, left: (it) => it.after, saved: (it) => it.before - it.after }[
    $("sort").value
  ];
  listed = functions
    .filter((it) => words.every((word) => it.name.toLowerCase().includes(word)))
    .sort((a, b) => key(b) - key(a));
  $("found").textContent =
    `${listed.length < functions.length ? `${listed.length} of ` : ""}${plural(functions.length, "function")}`;
  list.resize(listed.length);
  $("functions").scrollTop = 0;
  list.draw();
}

function chooseFunction(number) {
  const f = loadFunction(number);
  Object.assign(state, { f, inst: null });
  document.title = `@${f.name} · arcsat`;
  $("name").textContent = `@${f.name}`;
  $("counts").textContent = `${plural(f.before, "operation")} before, ${f.after} after`;
  show(
    $("notes"),
    f.notes.map((note) => paragraph(note)),
  );
  show(
    $("object"),
    f.objects.map((object, at) => html("option", { value: at }, object.names[0])),
  );
  program.resize(f.rows.length);
  $("program").scrollTop = 0;
  list.reveal(listed.findIndex((it) => it.number === number));
  chooseObject(f.objects.length ? (f.views[bestView([...f.views.keys()])]?.objects[0] ?? 0) : null);
}

/** The view most worth seeing: a thread that changed, or else any that did, or else a thread. */
function bestView(views) {
  const worth = (at) => 2 * state.f.views[at].adopted + state.f.views[at].isThread;
  return views.reduce((best, at) => (worth(at) > worth(best) ? at : best), views[0]) ?? null;
}

function chooseObject(object, view) {
  const views = state.f.objects[object]?.views ?? [];
  state.object = object;
  show(
    $("view"),
    views.map((at) => html("option", { value: at }, state.f.views[at].title)),
  );
  chooseView(views.includes(view) ? view : bestView(views));
}

function chooseView(view) {
  Object.assign(state, { view, step: null, chosen: null });
  $("graph").scrollTo(0, 0);
}

/** Chooses an instruction, with the view that decided it or an object that it names. */
function chooseInst(inst) {
  const { f } = state;
  const view = f.operations.get(inst)?.view;
  const named = (f.insts.get(inst).text.match(NAME) ?? [])
    .map((name) => f.names.get(name))
    .filter((it) => it != null);
  if (view != null) {
    const { objects } = f.views[view];
    const object = named.find((it) => objects.includes(it)) ?? objects[0];
    if (view !== state.view || object !== state.object) chooseObject(object, view);
  } else if (f.operations.has(inst) && named.length && !named.includes(state.object))
    chooseObject(named.at(-1));
  Object.assign(state, { inst, chosen: null });
  revealInst(inst);
}

function revealInst(inst) {
  program.reveal(state.f.insts.get(inst)?.row);
  const row = state.picture()?.rowAt(state.open().positions.get(inst));
  if (row) revealRow(row);
}

function revealRow(row, x) {
  const box = $("graph");
  drawGraph();
  reveal(box, row.top, row.height, HEAD);
  if (x < box.scrollLeft || x > box.scrollLeft + box.clientWidth) box.scrollLeft = x - box.clientWidth / 2;
}

function chooseClass(piece, node) {
  if (!(state.open()?.pieces[piece]?.graph.nodes[node]?.made <= state.stage())) return;
  Object.assign(state, { chosen: [piece, node], inst: null });
  drawGraph();
  const { row, x } = state.picture().locate(state.piece(), node) ?? {};
  if (row) revealRow(row, x);
  const [first] = chosenSpan();
  if (first != null) program.reveal(state.f.insts.get(state.open().instAt(first))?.row);
}

/** The positions that the chosen class comes after, with the operations that follow them. */
function chosenSpan() {
  const { row } = state.picture().locate(state.piece(), state.chosen[1]) ?? {};
  const site = row?.isEdge ? row.source : row;
  const members = row?.members ?? [];
  return [site?.start ?? members[0], site?.end, new Set(members)];
}

function chooseStep(step) {
  if (state.view == null) return;
  state.step = step < state.steps() ? Math.max(0, step) : null;
  if (state.chosen && state.piece().graph.nodes[state.chosen[1]].made > state.stage()) state.chosen = null;
}

function drawGraph() {
  const [box, picture] = [$("graph"), state.picture()];
  if (!picture) {
    const object = state.f?.objects[state.object];
    const why = object
      ? `${object.names[0]} has no e-graph: ${object.skipped}.`
      : "There is no e-graph here.";
    return show(box, html("p", { class: "dim" }, why));
  }
  // The spacer stays, since the box would lose its place without it.
  if (!box.querySelector("svg")) show(box, html("div"), svg("svg"));
  const [spacer, canvas] = box.children;
  spacer.style.height = `${picture.height}px`;
  spacer.style.width = `${picture.fit(box.clientWidth)}px`;
  const [width, height] = [
    Math.min(box.clientWidth, picture.width),
    Math.min(box.clientHeight, picture.height),
  ];
  const [left, top] = [
    Math.min(box.scrollLeft, picture.width - width),
    Math.min(box.scrollTop, picture.height - height),
  ];
  fill(
    canvas,
    { width, height, viewBox: `${left} ${top} ${width} ${height}`, style: `left: ${left}px; top: ${top}px` },
    [],
  );
  show(canvas, picture.draw(state, { left, top, right: left + width, bottom: top + height }));
}

function drawTools() {
  const [view, steps] = [state.open(), state.steps()];
  $("object").value = state.object;
  Object.assign($("view"), { value: state.view, hidden: !view });
  Object.assign($("step"), { max: steps, disabled: !view }).value = state.step ?? steps;
  $("back").disabled = !view || state.step === 0;
  $("forward").disabled = !view || state.isDone();
  const stage = view && state.stage();
  const what = state.isDone()
    ? "extracted"
    : stage
      ? `round ${roundOf(stage)}: ${ruleOf(stage).name}`
      : "the input";
  $("stage").textContent = view ? `${state.step ?? steps}/${steps} ${what}` : "";
  for (const side of ["before", "after"]) {
    $(`cost-${side}`).textContent = view
      ? `costs ${amount(view.edges.reduce((sum, edge) => sum + edge[side], 0))}`
      : "";
  }
}

function draw() {
  const { f, object, view, step, inst, chosen } = state;
  const operation = f.operations.get(inst);
  const [start, end, members] = chosen ? chosenSpan() : [];
  const family = new Set(operation ? [operation.inst, ...operation.successors] : []);
  state.blockers = new Set(operation?.blockers);
  state.isRelated = (inst) => {
    const pos = chosen ? state.open().positions.get(inst) : undefined;
    return family.has(inst) || (pos != null && ((start <= pos && pos < end) || members.has(pos)));
  };
  list.draw();
  program.draw();
  drawTools();
  drawGraph();
  show($("details"), details(state));
  // Browsers limit how often the address may change, and a held key is faster than that.
  const fields = Object.entries({ f: f.name, object, view, step, inst, class: chosen?.join(".") });
  const address = `#${new URLSearchParams(fields.filter(([, value]) => value != null))}`;
  clearTimeout(saving);
  saving = setTimeout(() => history.replaceState(null, "", address), 150);
}

/** Takes what makes sense from the address. */
function restore() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const number = (name) => (/^\d+$/.test(fields.get(name)) ? Number(fields.get(name)) : null);
  const first =
    functions.find((it) => it.name === fields.get("f")) ??
    functions.find((it) => it.before !== it.after) ??
    functions[0];
  chooseFunction(first.number);
  if (state.f.insts.has(number("inst"))) chooseInst(number("inst"));
  if (state.f.objects[number("object")]) chooseObject(number("object"), number("view"));
  if (state.inst != null) revealInst(state.inst);
  chooseStep(number("step") ?? Infinity);
  if (fields.has("class") && state.view != null) chooseClass(...fields.get("class").split(".").map(Number));
}

/** The item `by` places from the current one, which may be none. */
function next(all, current, by) {
  return all[current < 0 ? (by > 0 ? 0 : all.length - 1) : clamp(current + by, 0, all.length - 1)];
}

const moves = {
  functions(by) {
    const entry = next(
      listed,
      listed.findIndex((it) => it.number === state.f.number),
      by,
    );
    if (entry) chooseFunction(entry.number);
  },
  program(by, wanted = () => true) {
    const from = state.f.insts.get(state.inst)?.row ?? (by > 0 ? -1 : Infinity);
    const fits = (row, at) =>
      Math.sign(at - from) === by && state.f.insts.get(row.inst)?.row === at && wanted(row.inst);
    const row = by > 0 ? state.f.rows.find(fits) : state.f.rows.findLast(fits);
    if (row) chooseInst(row.inst);
  },
  operations: (by) => moves.program(by, (inst) => state.f.operations.has(inst)),
  objects(by) {
    if (state.object != null) chooseObject(clamp(state.object + by, 0, state.f.objects.length - 1));
  },
  views(by) {
    const views = state.f.objects[state.object]?.views;
    if (views?.length) chooseView(next(views, views.indexOf(state.view), by));
  },
  graph(by) {
    const all = state.picture()?.classes(state.stage()) ?? [];
    const current = all.findIndex(([piece, node]) => state.isChosen(state.open().pieces[piece], node));
    if (all.length) chooseClass(...next(all, current, by));
  },
  steps: (by) => chooseStep((state.step ?? state.steps()) + by),
};

function toggleTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

const KEYS = {
  n: () => moves.operations(1),
  p: () => moves.operations(-1),
  o: () => moves.objects(1),
  O: () => moves.objects(-1),
  v: () => moves.views(1),
  V: () => moves.views(-1),
  c: () => moves.graph(1),
  C: () => moves.graph(-1),
  "]": () => moves.steps(1),
  "[": () => moves.steps(-1),
  "/": () => $("search").select(),
  "?": () => $("guide").showModal(),
  t: toggleTheme,
};

function actionFor({ key, target }) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (target.id !== "search") return by ? moves[target.id] && (() => moves[target.id](by)) : KEYS[key];
  if (by) return () => moves.functions(by);
  if (key !== "Enter") return null;
  return () => {
    if (!listed.some((it) => it.number === state.f.number)) moves.functions(1);
    $("program").focus();
  };
}

function listen() {
  const on = (target, type, act) => target.addEventListener(type, (event) => (act(event), draw()));
  const data = (event, name) => event.target.closest(`[data-${name}]`)?.dataset[name];
  addEventListener("keydown", (event) => {
    const shortcut = event.metaKey || event.ctrlKey !== event.altKey;
    const act = !shortcut && !$("guide").open && actionFor(event);
    if (!act) return;
    event.preventDefault();
    act();
    draw();
  });
  on(window, "hashchange", restore);
  on($("search"), "input", search);
  on($("sort"), "change", search);
  on(
    $("functions"),
    "click",
    (event) => data(event, "index") && chooseFunction(listed[data(event, "index")].number),
  );
  on($("program"), "click", (event) => {
    const [inst, object] = [state.f.rows[data(event, "index")]?.inst, data(event, "object")];
    if (object && Number(object) !== state.object) chooseObject(Number(object));
    if (inst != null) chooseInst(inst);
  });
  on($("graph"), "click", (event) => {
    if (data(event, "class")) chooseClass(...data(event, "class").split(".").map(Number));
    else if (state.f.insts.has(Number(data(event, "inst")))) {
      Object.assign(state, { inst: Number(data(event, "inst")), chosen: null });
      revealInst(state.inst);
    }
  });
  on($("object"), "change", (event) => chooseObject(Number(event.target.value)));
  on($("view"), "change", (event) => chooseView(Number(event.target.value)));
  on($("step"), "input", (event) => chooseStep(Number(event.target.value)));
  on($("back"), "click", () => moves.steps(-1));
  on($("forward"), "click", () => moves.steps(1));
  $("details").addEventListener(
    "click",
    (event) => data(event, "show") && revealInst(Number(data(event, "show"))),
  );
  $("graph").addEventListener("scroll", drawGraph);
  new ResizeObserver(drawGraph).observe($("picture"));
}

$("theme").addEventListener("click", toggleTheme);
$("help").addEventListener("click", KEYS["?"]);
if (functions.some((it) => it.name.length > 22))
  document.querySelector("nav").style.width = "min(340px, 25vw)";
search();
if (functions.length) {
  restore();
  draw();
  listen();
} else $("name").textContent = "The module defines no function.";
