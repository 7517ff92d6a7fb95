// A thread's picture. Each site and each edge has a row, in program order, and each count has a column.
// An edge's row holds the classes after its first site, and a site's row holds that site's nodes.

const COLUMN = 76;
const HEAD = 22;
const CHARACTER = 7.25;
/** The most operations that an edge's row spells out. */
const MAX_SPELLED = 6;

class ThreadPicture {
  constructor(view) {
    this.view = view;
    this.rows = this.order();
    this.height = HEAD;
    [this.low, this.high] = [Infinity, -Infinity];
    this.rows.forEach((row, number) => {
      Object.assign(row, {
        number,
        top: this.height,
        texts: row.isEdge ? this.edgeTexts(row) : this.siteTexts(row),
      });
      const levels = row.isEdge ? this.states(row).map((id) => this.count(row, id)) : [row.countIn];
      for (const count of levels)
        [this.low, this.high] = [Math.min(this.low, count), Math.max(this.high, count)];
      row.height = Math.max(row.texts.length * 16 + 6, !row.isEdge ? 22 : levels.length > 1 ? 28 : 16);
      row.y = row.top + row.height / 2;
      this.height += row.height;
    });
    this.height += 8;
    this.far = this.lanes();
  }

  /** The sites in order, with each edge where its operations are, or else next to a site that it touches. */
  order() {
    const { sites, edges } = this.view;
    const gaps = Array.from({ length: sites.length + 1 }, () => []);
    for (const edge of edges) {
      const [first, forward] = [(edge.from ?? -1) + 1, edge.to != null && edge.to > (edge.from ?? -1)];
      let gap = forward && (edge.target.into.length === 1 || edge.source?.out.length > 1) ? edge.to : first;
      if (edge.members.length && !this.view.isLayered)
        gap = partition(sites.length, (site) => sites[site].start <= edge.members[0]);
      gaps[clamp(gap, first, forward ? edge.to : sites.length)].push(Object.assign(edge, { isEdge: true }));
    }
    return gaps.flatMap((gap, site) => {
      const rank = (edge) => (edge.to === site) - ((edge.from ?? -1) === site - 1);
      gap.sort((a, b) => rank(a) - rank(b) || (a.members[0] ?? 0) - (b.members[0] ?? 0));
      return sites[site] ? [...gap, sites[site]] : gap;
    });
  }

  /** The links between rows that are not neighbours. Those that overlap get different lanes. */
  lanes() {
    const far = [];
    for (const edge of this.view.edges) {
      if (edge.source && edge.source.number + 1 !== edge.number)
        far.push({ edge, from: edge.source, to: edge });
      if (edge.target && edge.number + 1 !== edge.target.number)
        far.push({ edge, from: edge, to: edge.target });
    }
    for (const link of far)
      [link.top, link.bottom] = [Math.min(link.from.y, link.to.y), Math.max(link.from.y, link.to.y)];
    const ends = [
      [0, 0, 0, 0],
      [0, 0, 0, 0],
    ];
    for (const link of far.sort((a, b) => a.top - b.top)) {
      const side = ends[+(link.to.y < link.from.y)];
      const free = side.findIndex((end) => end < link.top);
      const lane = free < 0 ? side.length - 1 : free;
      side[lane] = Math.max(side[lane], link.bottom);
      link.offset = (15 + 6 * lane) * (link.to.y < link.from.y ? -1 : 1);
    }
    return far;
  }

  instruction(pos, more = {}) {
    const { line, text } = this.view.textAt(pos);
    return { inst: this.view.instAt(pos), line, text, ...more };
  }

  edgeTexts(edge) {
    const { view } = this;
    const removed = new Set(edge.removed);
    const spell = (pos) => {
      const text = state.f.operations.get(view.instAt(pos));
      const gone = removed.has(pos) ? { class: "removed", sign: "−" } : {};
      return this.instruction(pos, { ...gone, ...(text?.inst === view.instAt(pos) && { text: text.text }) });
    };
    const add = (id) => ({
      text: operationText(view, edge.piece.graph.nodes[id].op),
      class: "added",
      sign: "+",
    });
    const texts = [
      ...edge.members.slice(0, MAX_SPELLED).map(spell),
      ...edge.added.slice(0, MAX_SPELLED).map(add),
    ];
    const more = edge.members.length + edge.added.length - texts.length;
    if (more) texts.push({ text: `… and ${plural(more, "more operation")}`, class: "dim" });
    const label = (pos) => view.textAt(pos).label;
    const from = edge.source && label(Math.max(edge.source.start, edge.source.end - 1));
    const to = edge.target?.into.length > 1 && label(edge.target.start);
    if (!edge.source && !view.isLayered)
      texts.unshift({ text: `where ${view.values[0][1]} is defined`, class: "dim" });
    else if (edge.label) texts.unshift({ text: edge.label, class: "dim" });
    else if (from && to && from !== to) texts.push({ text: `block ${from} goes to ${to}`, class: "dim" });
    return texts;
  }

  siteTexts(site) {
    const length = site.end - site.start;
    const joins = site.into.length > 1 || (!length && site.skipsNull);
    const texts = joins ? [{ text: `paths meet at block ${this.view.textAt(site.start).label ?? "?"}` }] : [];
    if (site.skipsNull)
      texts.push({ text: `paths on which ${this.view.values[0][1]} is null are left out`, class: "dim" });
    if (!length) return texts.length ? texts : [{ text: "the object must live up to here", class: "dim" }];
    const shown =
      length <= 2
        ? [site.start, site.end - 1].slice(0, length)
        : site.notable.length
          ? site.notable
          : [site.end - 1];
    const more = {
      text: `… and ${length - shown.length} more in ${siteText(this.view, site)}`,
      class: "dim",
    };
    texts.splice(
      +joins,
      0,
      ...shown.map((pos) => this.instruction(pos)),
      ...(length > shown.length ? [more] : []),
    );
    return texts;
  }

  /** The nodes whose classes an edge's row shows. */
  states(edge) {
    return edge.piece.graph.homes.get(edge.home);
  }

  count(edge, id) {
    return (edge.source?.countOut ?? this.view.start[1]) + edge.piece.graph.nodes[id].level;
  }

  rowAt(pos) {
    return this.rows.find((row) =>
      row.isEdge ? row.members.includes(pos) : row.start <= pos && pos < row.end,
    );
  }

  /** Where a class is first drawn. */
  locate(piece, id) {
    const { home } = piece.graph.nodes[id];
    const row =
      home >= 0 ? this.view.sites[piece.sites[home]].out[0] : this.view.edges[piece.edges[-1 - home]];
    return row && { row, x: this.x(this.count(row, id)) };
  }

  /** Every class at a stage, from top to bottom. */
  classes(stage) {
    const first = this.rows.filter((row) => row.isEdge && (!row.source?.piece || row.source.out[0] === row));
    return first.flatMap((row) => {
      const { graph } = row.piece;
      const ids = this.states(row).filter(
        (id) => graph.nodes[id].made <= stage && classOf(graph, id, stage) === id,
      );
      return ids.sort((a, b) => this.count(row, a) - this.count(row, b)).map((id) => [row.piece.number, id]);
    });
  }

  x(count) {
    return this.left + COLUMN * (count - this.low + 0.5);
  }

  /** Sets the widths for a box, and returns the whole. */
  fit(available) {
    const columns = COLUMN * (this.high - this.low + 1);
    this.left = clamp(available - columns - 160, 260, 520);
    return (this.width = Math.max(available, this.left + columns + 160));
  }

  /** What is in sight. */
  draw(state, sight) {
    const { rows } = this;
    const first = Math.max(0, partition(rows.length, (row) => rows[row].top < sight.top) - 2);
    const shown = rows.slice(first, partition(rows.length, (row) => rows[row].top < sight.bottom) + 1);
    const layers = { bands: [], input: [], links: [], extracted: [], nodes: [], head: [] };
    const scene = { ...layers, state, sight, stage: state.stage(), done: state.isDone(), places: new Map() };
    for (const row of shown) {
      this.drawText(scene, row);
      if (row.isEdge) this.drawEdge(scene, row);
      else this.drawSite(scene, row);
    }
    // Links look the same if they share a lane and their ends in sight.
    const drawn = new Set();
    const end = (row) => (row.y < sight.top ? "above" : row.y > sight.bottom ? "below" : row.number);
    for (const link of this.far.filter((link) => link.top < sight.bottom && link.bottom > sight.top)) {
      const isNew = drawn.size < drawn.add(`${link.offset} ${end(link.from)} ${end(link.to)}`).size;
      if (isNew) this.drawLink(scene, link.edge, link.from, link.to, link.offset);
    }
    this.drawHead(scene);
    return Object.values(layers);
  }

  drawHead({ head, bands, sight }) {
    const y = sight.top + 15;
    head.push(
      svg("rect", {
        class: "band plain",
        x: sight.left,
        y: sight.top,
        width: sight.right - sight.left,
        height: HEAD,
      }),
    );
    head.push(
      svg("text", { class: "dim end", x: this.left, y }, `count of ${shorten(this.view.values[0][1], 20)}:`),
    );
    const first = Math.max(this.low, this.low + Math.floor((sight.left - this.left) / COLUMN));
    for (let count = first; count <= this.high && this.x(count) < sight.right; count++) {
      head.push(svg("text", { class: "middle", x: this.x(count), y }, String(count)));
      bands.push(svg("path", { class: "guide", d: `M${this.x(count)} ${sight.top}V${sight.bottom}` }));
    }
    head.push(svg("text", { class: "dim end", x: this.width - 104, y }, "runs"));
    head.push(svg("text", { class: "dim end", x: this.width - 8, y }, "cost"));
  }

  drawText({ bands, state, done }, row) {
    const holds = (pos) => (row.isEdge ? row.members.includes(pos) : row.start <= pos && pos < row.end);
    const has = (inst) => holds(this.view.positions.get(inst));
    const classes = flags({
      band: true,
      plain: row.isEdge,
      selected: has(state.inst),
      blocker: !row.isEdge && [...state.blockers].some(has),
    });
    bands.push(svg("rect", { class: classes, x: 0, y: row.top, width: this.width, height: row.height }));
    const texts = row.texts.filter((it) => done || it.class !== "added");
    texts.forEach((it, at) => {
      const y = row.y + 4 + 16 * (at - (texts.length - 1) / 2);
      const [style, sign] = done || !it.sign ? [it.class, it.sign ?? " "] : [null, " "];
      if (it.line) bands.push(svg("text", { class: "dim end", x: 56, y }, String(it.line)));
      const text = `${sign} ${shorten(it.text, Math.floor((this.left - 76) / CHARACTER))}`;
      bands.push(
        svg("text", { class: style, x: 62, y, "data-inst": it.inst }, text, svg("title", {}, it.text)),
      );
    });
    if (row.isEdge && (row.before || row.after)) {
      const cost =
        done && row.after !== row.before ? `${amount(row.before)}→${amount(row.after)}` : amount(row.before);
      bands.push(svg("text", { class: "dim end", x: this.width - 104, y: row.y + 4 }, amount(row.runs)));
      if (row.piece.status === "skipped") {
        const why = svg(
          "title",
          {},
          "No rule could make this piece cheaper, so the optimizer did not build its e-graph",
        );
        bands.push(svg("text", { class: "dim", x: this.width - 98, y: row.y + 4 }, "skipped", why));
      }
      bands.push(svg("text", { class: "end", x: this.width - 8, y: row.y + 4 }, cost));
    }
  }

  /** Where a node's class is in an edge's row. Classes that are not yet known to be equal stand side by side. */
  place(scene, edge, id) {
    const { graph } = edge.piece;
    if (!scene.places.has(edge)) {
      const [places, filled] = [new Map(), new Map()];
      for (const it of this.states(edge).filter(
        (it) => graph.nodes[it].made <= scene.stage && classOf(graph, it, scene.stage) === it,
      )) {
        const count = this.count(edge, it);
        filled.set(count, (filled.get(count) ?? -1) + 1);
        places.set(it, this.x(count) + 11 * Math.min(filled.get(count), 4));
      }
      scene.places.set(edge, places);
    }
    return scene.places.get(edge).get(classOf(graph, id, scene.stage));
  }

  /** A site's node in the input and in the extracted program. */
  ends(site) {
    const input = site.piece.graph.sites[site.local];
    return [input, site.chosen ?? input];
  }

  siteX(site, id) {
    return this.x(site.countIn + (site.piece ? site.piece.graph.nodes[id].level : 0));
  }

  siteNodes(scene, site) {
    const { nodes, homes } = site.piece.graph;
    return homes
      .get(site.local)
      .filter((id) => !nodes[id].op && nodes[id].inputs.length && nodes[id].made <= scene.stage);
  }

  drawEdge(scene, edge) {
    const { graph, number } = edge.piece;
    const { stage, state, sight } = scene;
    const inSight = (x) => x > sight.left - COLUMN && x < sight.right + COLUMN;
    const arc = (layer, classes, id, head) => {
      const [from, to] = [this.place(scene, edge, graph.nodes[id].inputs[0]), this.place(scene, edge, id)];
      if (!inSight(from) && !inSight(to)) return;
      const [way, middle] = [Math.sign(to - from), (from + to) / 2];
      const arrow = head ? `M${middle - 3 * way} ${edge.y - 7 * way - 4}l${6 * way} 4l${-6 * way} 4` : "";
      const d = `M${from} ${edge.y}Q${middle} ${edge.y - 14 * way} ${to} ${edge.y}${arrow}`;
      layer.push(
        svg("path", { class: classes, d }, svg("title", {}, operationText(this.view, graph.nodes[id].op))),
      );
    };
    const known = this.states(edge).filter((id) => graph.nodes[id].made <= stage);
    const isNew = (id) => stage > 0 && graph.nodes[id].made === stage;
    for (const id of known.filter((id) => graph.nodes[id].op))
      arc(scene.links, isNew(id) ? "link fresh" : "link", id, true);
    const path = graph.paths[edge.local];
    for (const id of path.slice(1)) arc(scene.input, "input", id, false);
    if (scene.done) for (const id of edge.extracted) arc(scene.extracted, "extracted", id, true);

    const of = (id) => classOf(graph, id, stage);
    const start = edge.source?.piece ? this.ends(edge.source)[1] : path[0];
    const taken = new Set(scene.done ? [start, ...edge.extracted].map(of) : []);
    const fresh = new Set(
      known.filter((id) => isNew(id) || (stage > 0 && graph.nodes[id].merged?.[0] === stage)).map(of),
    );
    for (const id of known.filter((id) => of(id) === id && inSight(this.place(scene, edge, id)))) {
      const at = { cx: this.place(scene, edge, id), cy: edge.y };
      scene.nodes.push(
        svg("circle", {
          ...at,
          r: 4.5,
          class: flags({ class: true, taken: taken.has(id), fresh: fresh.has(id) }),
        }),
      );
      scene.nodes.push(
        svg("circle", {
          ...at,
          r: 8,
          class: flags({ reach: true, ring: state.isChosen(edge.piece, id) }),
          "data-class": `${number}.${id}`,
        }),
      );
    }
    if (edge.source)
      this.drawLink(scene, edge, edge.source, edge, edge.source.number + 1 === edge.number ? 0 : null);
    if (edge.target)
      this.drawLink(scene, edge, edge, edge.target, edge.number + 1 === edge.target.number ? 0 : null);
  }

  /** The lines between an edge's row and a site's. With an offset, only the two paths, in that lane. */
  drawLink(scene, edge, from, to, offset) {
    if (offset === null) return;
    const { graph } = edge.piece;
    const [site, path] = [from === edge ? to : from, graph.paths[edge.local]];
    const line = (layer, classes, id) => {
      const state = !site.piece
        ? path.at(from === edge ? -1 : 0)
        : from === edge
          ? graph.nodes[id].inputs[edge.port]
          : id;
      const xs = [this.siteX(site, id), this.place(scene, edge, state)];
      const [a, b] = from === edge ? xs.reverse() : xs;
      const [lane, way] = [(offset > 0 ? Math.max(a, b) : Math.min(a, b)) + offset, Math.sign(to.y - from.y)];
      const limit = (y) => clamp(y, scene.sight.top - 200, scene.sight.bottom + 200);
      const [top, bottom] = [limit(from.y), limit(to.y)];
      const bend = `Q${lane} ${top} ${lane} ${top + 12 * way}V${bottom - 12 * way}Q${lane} ${bottom}`;
      layer.push(
        svg("path", {
          class: offset ? `${classes} far` : classes,
          d: `M${a} ${top}${offset ? bend : "L"} ${b} ${bottom}`,
        }),
      );
    };
    const [input, chosen] = site.piece ? this.ends(site) : [];
    line(scene.input, "input", input);
    if (scene.done) line(scene.extracted, "extracted", chosen);
    if (site.piece && !offset) for (const id of this.siteNodes(scene, site)) line(scene.links, "link", id);
  }

  drawSite(scene, site) {
    if (!site.piece) {
      const bar = {
        class: "closed",
        x: this.left,
        y: site.y - 5,
        width: COLUMN * (this.high - this.low + 1),
        height: 10,
      };
      scene.nodes.push(svg("rect", bar, svg("title", {}, "No rule offers another count here")));
      return;
    }
    const { nodes } = site.piece.graph;
    for (const id of this.siteNodes(scene, site)) {
      const taken = scene.done && nodes[id].level === nodes[this.ends(site)[1]].level;
      const classes = flags({ site: true, taken, fresh: scene.stage > 0 && nodes[id].made === scene.stage });
      const box = { x: this.siteX(site, id) - 6, y: site.y - 6, width: 12, height: 12 };
      scene.nodes.push(svg("rect", { ...box, class: classes, "data-class": `${site.piece.number}.${id}` }));
    }
  }
}
