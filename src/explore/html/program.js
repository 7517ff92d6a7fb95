// The list of functions, and the program before and after.

const NAME = /[%@](?:"[^"]*"|[\w.$-]+)|\b(?:v\d+|null)\b/g;

function functionLine(entry, selected) {
  const counts = html(
    "span",
    { class: entry.after < entry.before ? "gain" : "dim" },
    `${entry.before} → ${entry.after}`,
  );
  const attributes = { class: flags({ line: true, selected }), title: entry.name, "aria-selected": selected };
  // Long names tend to differ at the end, so it is the middle that gives way.
  const letters = [...entry.name];
  const parts = [letters.slice(0, -16), letters.slice(-16)].map((part) => html("span", {}, part.join("")));
  return html("div", attributes, parts, counts);
}

/** A line's text, in which the names of counted objects can be chosen. */
function withValues(state, whole) {
  const [text, parts] = [shorten(whole, 400), []];
  let end = 0;
  for (const found of text.matchAll(NAME)) {
    const object = state.f.names.get(found[0]);
    if (object == null) continue;
    const attributes = {
      class: flags({ value: true, current: object === state.object }),
      "data-object": object,
    };
    parts.push(text.slice(end, found.index), html("span", attributes, found[0]));
    end = found.index + found[0].length;
  }
  return [...parts, text.slice(end)];
}

function programLine(state, row) {
  const operation = state.f.operations.has(row.inst);
  const blocker = state.blockers.has(row.inst);
  const side = (text, other, alone) => {
    if (text == null) return html("span", { class: "side" });
    const edited = other != null && other !== text;
    const classes = flags({
      side: true,
      [alone]: other == null,
      edited,
      operation,
      blocker,
      label: text[0] !== " ",
    });
    return html("span", { class: classes, title: text }, withValues(state, text));
  };
  const selected = row.inst != null && row.inst === state.inst;
  return html(
    "div",
    { class: flags({ line: true, selected, related: state.isRelated(row.inst) }), "aria-selected": selected },
    html("span", { class: "number" }, row.line ? String(row.line) : ""),
    side(row.before, row.after, "removed"),
    side(row.after, row.before, "added"),
  );
}
