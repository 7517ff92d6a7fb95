// A window's picture. It has no joins, so its nodes form a tree: the input is the first column, and each
// term that a rule made branches off where it starts. Dashed lines join the states of one class.

const STEP = 50;

class WindowPicture {
  constructor(view) {
    this.view = view;
    [this.piece] = view.pieces;
    const { nodes, paths, sites } = this.piece.graph;
    this.input = new Set([...paths.flat(), ...sites]);
    this.extracted = new Set(view.edges.flatMap((edge) => edge.extracted));
    view.sites.forEach((site, at) => this.extracted.add(site.chosen ?? sites[at]));

    // A node goes below its input, or into a new column if that place is taken.
    const [continued, widths] = [new Set(), [0]];
    this.cells = [];
    nodes.forEach((node, id) => {
      const above = this.cells[node.inputs[0]];
      const own = above && continued.size === continued.add(node.inputs[0]).size;
      const cell = {
        depth: above ? above.depth + 1 : 0,
        column: own ? widths.push(0) - 1 : (above?.column ?? 0),
      };
      cell.text = shorten(nodeText(view, this.piece, node), 36);
      widths[cell.column] = Math.max(widths[cell.column], cell.text.length * CHARACTER + 44);
      this.cells.push(cell);
    });
    this.edges = widths.reduce((edges, width) => [...edges, edges.at(-1) + width], [0]);

    this.rows = [{ texts: [] }];
    view.edges.forEach((edge, at) => {
      for (const pos of edge.members)
        this.rows.push({ start: pos, end: pos + 1, texts: [pos], removed: edge.removed.includes(pos) });
      const site = view.sites[at];
      if (site)
        this.rows.push({
          ...site,
          site,
          texts: site.start < site.end ? [site.notable[0] ?? site.start] : [],
        });
    });
    this.rows.forEach((row, depth) => Object.assign(row, { top: this.y(depth) - STEP + 8, height: STEP }));
    this.height = this.y(this.cells.reduce((most, cell) => Math.max(most, cell.depth), 0)) + 24;
  }

  y(depth) {
    return 24 + depth * STEP;
  }

  x(id) {
    const { column } = this.cells[id];
    return this.left + (this.edges[column] + this.edges[column + 1]) / 2;
  }

  fit(available) {
    this.left = clamp(available - this.edges.at(-1), 260, 440);
    return (this.width = Math.max(available, this.left + this.edges.at(-1)));
  }

  rowAt(pos) {
    return this.rows.find((row) => row.start <= pos && pos < row.end);
  }

  locate(_, id) {
    const { home } = this.piece.graph.nodes[id];
    const row = (this.input.has(id) ? this.rows[this.cells[id].depth] : null) ?? this.view.sites[home] ?? {};
    return {
      row: { start: row.start, end: row.end, top: this.y(this.cells[id].depth) - 10, height: 20 },
      x: this.x(id),
    };
  }

  classes(stage) {
    const { graph } = this.piece;
    return [...graph.nodes.keys()]
      .filter((id) => graph.nodes[id].made <= stage && classOf(graph, id, stage) === id)
      .map((id) => [0, id]);
  }

  drawText(state, row) {
    const has = (inst) =>
      row.start <= this.view.positions.get(inst) && this.view.positions.get(inst) < row.end;
    const classes = flags({
      band: true,
      plain: !row.site,
      selected: has(state.inst),
      blocker: [...state.blockers].some(has),
    });
    const parts = [svg("rect", { class: classes, x: 0, y: row.top, width: this.width, height: row.height })];
    const y = row.top + STEP / 2 - 4;
    for (const pos of row.texts) {
      const [{ line, text }, gone] = [this.view.textAt(pos), row.removed && state.isDone()];
      const shown = `${gone ? "−" : " "} ${shorten(text, Math.floor((this.left - 76) / CHARACTER))}`;
      parts.push(svg("text", { class: "dim end", x: 56, y }, line ? String(line) : ""));
      parts.push(
        svg(
          "text",
          { class: gone ? "removed" : null, x: 62, y, "data-inst": this.view.instAt(pos) },
          shown,
          svg("title", {}, text),
        ),
      );
    }
    if (row.end - row.start > 1)
      parts.push(svg("text", { class: "dim", x: 62, y: y + 16 }, `  … and ${row.end - row.start - 1} more`));
    return parts;
  }

  draw(state) {
    const { graph } = this.piece;
    const [stage, done] = [state.stage(), state.isDone()];
    const [wide, lines, nodes] = [[], [], []];
    const at = (id) => [this.x(id), this.y(this.cells[id].depth)];
    graph.nodes.forEach((node, id) => {
      if (node.made > stage) return;
      const [[x, y], cell, fresh] = [at(id), this.cells[id], stage > 0 && node.made === stage];
      const taken = done && this.extracted.has(id);
      if (node.inputs.length) {
        const [left, top] = at(node.inputs[0]);
        const d = left === x ? `M${x} ${top}V${y}` : `M${left} ${top}H${x - 10}q10 0 10 10V${y}`;
        if (this.input.has(id)) wide.push(svg("path", { class: "input", d }));
        lines.push(svg("path", { class: taken ? "extracted" : "link", d }));
        const width = cell.text.length * CHARACTER + 14;
        const box = { x: x - width / 2, y: y - 36, width, height: 20, rx: node.op ? 10 : 0 };
        const about = [
          nodeText(this.view, this.piece, node),
          node.op && `cost ${node.op[2]}`,
          node.made && `by ${ruleOf(node.made).name}`,
        ];
        nodes.push(
          svg(
            "g",
            { "data-class": `0.${id}` },
            svg("title", {}, about.filter(Boolean).join(", ")),
            svg("rect", { ...box, class: flags({ term: true, taken, fresh }) }),
            svg("text", { class: "middle", x, y: y - 22 }, cell.text),
          ),
        );
        if (node.made && this.cells[node.inputs[0]].column !== cell.column) {
          nodes.push(svg("text", { class: "dim end", x: x + width / 2, y: top - 4 }, ruleOf(node.made).name));
        }
      }
      if (node.merged?.[0] <= stage) {
        const [left, top] = at(node.merged[1]);
        const bow = left === x ? Math.max(cell.text.length * CHARACTER, 90) + 40 : 0;
        const d = `M${x} ${y}Q${(x + left) / 2 + bow} ${bow ? (y + top) / 2 : Math.max(y, top) + 14} ${left} ${top}`;
        lines.push(svg("path", { class: flags({ equal: true, fresh: node.merged[0] === stage }), d }));
      }
      nodes.push(svg("circle", { cx: x, cy: y, r: 4.5, class: flags({ class: true, taken, fresh }) }));
      nodes.push(
        svg("circle", {
          cx: x,
          cy: y,
          r: 8,
          class: flags({ reach: true, ring: state.isChosen(this.piece, id) }),
          "data-class": `0.${id}`,
        }),
      );
    });
    return [this.rows.slice(1).map((row) => this.drawText(state, row)), wide, lines, nodes];
  }
}
