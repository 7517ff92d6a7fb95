// Building blocks. The user's text only ever becomes a text node or an attribute's value.

const LINE = 20;
const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes))
    if (value != null) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/** The names of the flags that are set, as a class attribute. */
const flags = (set) =>
  Object.keys(set)
    .filter((name) => set[name])
    .join(" ");
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const amount = (number) => (number > 0 && number < 0.01 ? "<0.01" : String(+number.toPrecision(3)));
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const clamp = (number, low, high) => Math.max(low, Math.min(high, number));

/** How many of the first `length` indices pass a test that is true up to some point. */
function partition(length, test) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Scrolls a stretch to the middle, unless it is in sight. */
function reveal(box, top, height, margin = 0) {
  if (top < box.scrollTop + margin || top + height > box.scrollTop + box.clientHeight) {
    box.scrollTop = top - Math.max(margin, (box.clientHeight - height) / 2);
  }
}

/** A list of any length, of which only the lines in sight exist. */
class Lines {
  constructor(box, line) {
    Object.assign(this, { box, line, count: 0, content: box.appendChild(html("div")) });
    box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(box);
  }

  resize(count) {
    this.count = count;
    this.content.style.height = `${count * LINE}px`;
  }

  reveal(index) {
    if (index >= 0) reveal(this.box, index * LINE, LINE);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.box.scrollTop / LINE) - 8);
    const last = Math.min(this.count, first + Math.ceil(this.box.clientHeight / LINE) + 16);
    const lines = [];
    for (let index = first; index < last; index++) {
      lines.push(
        fill(this.line(index), { role: "option", style: `top: ${index * LINE}px`, "data-index": index }, []),
      );
    }
    show(this.content, lines);
  }
}
