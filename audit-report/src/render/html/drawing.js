"use strict";
// Elements, numbers and charts. Strings only ever become text nodes or attribute values.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  children.flat(Infinity).filter((child) => child || child === 0).forEach((child) => element.append(child));
  return element;
}
const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const digits = (x) => (Math.abs(x) >= 1000 ? Math.round(x).toLocaleString("en") : String(+x.toPrecision(3)));
const percent = (share) => `${digits(share * 100)}%`;
const scaled = (units) => (x) => {
  const [size, name] = units.find(([size]) => Math.abs(x) >= size) ?? units.at(-1);
  return `${digits(x / size)} ${name}`;
};
const time = scaled([[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]]);
const bytes = scaled([[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]);
const short = (name) => (/[<(]/.test(name) ? name : name.match(/(?:\b[A-Z]\w*::)?[^:]*$/)[0] || name);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

function table(header, rows) {
  const row = (tag) => (cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  return rows.length > 0 && h("div", { class: "scroll" }, h("table", {}, row("th")(header), rows.map(row("td"))));
}

const PLOT = { left: 62, right: 345, top: 8, bottom: 112 };

function chart(title, [from, to], top, marks) {
  const { left, right, bottom } = PLOT;
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
  return h("figure", {},
    h("figcaption", {}, title),
    svg("svg", { viewBox: "0 0 352 130", role: "img", "aria-label": `${title}: from ${from} to ${to}, up to ${top}` },
      svg("path", { class: "axis", fill: "none", d: `M${left} ${PLOT.top}V${bottom}H${right}` }),
      label(left - 4, PLOT.top + 8, "end", top), label(left - 4, bottom, "end", "0"),
      label(left, bottom + 14, "start", from), label(right, bottom + 14, "end", to), marks));
}

const across = (share) => PLOT.left + (share || 0) * (PLOT.right - PLOT.left);
const up = (share) => PLOT.bottom - Math.max(share || 0, 0) * (PLOT.bottom - PLOT.top);

// `points` are [x, y]. `place` says how the x axis is stretched.
function lineChart(title, points, showX, showY, place = (x) => x) {
  if (points.length < 2) return null;
  const [from, to, top] = [points[0][0], points.at(-1)[0], greatest(points.map(([, y]) => y))];
  const placed = points.map(([x, y]) => [across((place(x) - place(from)) / (place(to) - place(from))), up(y / top)]);
  const dot = ([cx, cy], index) =>
    svg("circle", { cx, cy, r: points.length > 40 ? 1 : 2.5 }, svg("title", {}, `${showX(points[index][0])}: ${showY(points[index][1])}`));
  return chart(title, [from, to].map((x) => showX(x)), showY(top), [svg("polyline", { points: placed.join(" ") }), placed.map(dot)]);
}

function histogram(title, bins, show) {
  if (bins.length === 0) return null;
  const [from, to, top] = [bins[0].up_to, bins.at(-1).up_to, greatest(bins.map((bin) => bin.count))];
  const place = from > 0 && to > from * 20 ? Math.log : (x) => x;
  const bar = ({ up_to, count }) => {
    const y = Math.min(up(count / top), PLOT.bottom - 1);
    const x = across(((place(up_to) - place(from)) / (place(to) - place(from))) * 0.96) + 1;
    return svg("rect", { x, y, width: 9, height: PLOT.bottom - y }, svg("title", {}, `${digits(count)} up to ${show(up_to)}`));
  };
  return chart(title, [show(from), show(to)], digits(top), bins.map(bar));
}

// Only bars wide enough to see are made, so the size of the tree does not matter.
function flameGraph(roots) {
  const all = (key) => sum(roots.map((node) => node[key]));
  const top = { name: "all", children: roots, total_duration: all("total_duration"), wasted_duration: all("wasted_duration") };
  const [area, status] = [h("div", { id: "flame" }), h("p", { class: "faint status", "aria-live": "polite" })];
  let zoomed = [top];
  function draw(chain, takesFocus) {
    zoomed = chain;
    const bars = [];
    function bar(path, left, width) {
      const node = path.at(-1);
      const share = Math.min(node.wasted_duration / node.total_duration || 0, 1);
      const calls = node.call_count ? `${digits(node.call_count)} calls, ` : "";
      const label = `${node.name}: ${calls}${time(node.total_duration)}, of which ${time(node.wasted_duration)} wasted`;
      const style = `left:${left}%;width:${width}%;top:${(path.length - 1) * 24}px;--wasted:${share * 100}%`;
      const describe = () => (status.textContent = label);
      bars.push([path.length, h("button", { style, "aria-label": label, onclick: () => draw(path, true), onfocus: describe, onmouseenter: describe }, short(node.name))]);
      if (path.length < chain.length) return bar(chain.slice(0, path.length + 1), 0, 100);
      // Children on other threads can add up to more than their parent.
      const whole = Math.max(node.total_duration, sum(node.children.map((child) => child.total_duration)));
      for (const child of node.children) {
        const childWidth = (width * child.total_duration) / whole || 0;
        if (childWidth >= 0.3) bar([...path, child], left, childWidth);
        left += childWidth;
      }
    }
    bar([top], 0, 100);
    area.replaceChildren(...bars.map(([, button]) => button));
    area.style.height = `${greatest(bars.map(([depth]) => depth)) * 24}px`;
    if (takesFocus) bars[chain.length - 1][1].focus();
  }
  area.addEventListener("keydown", (event) => event.key === "Escape" && zoomed.length > 1 && draw(zoomed.slice(0, -1), true));
  draw(zoomed, false);
  return [area, status];
}

// A band for each thread, with a row for each level of open calls.
function timeline(calls, elapsed) {
  const [ROW, MAX_ROWS, MAX_THREADS, WIDTH] = [14, 8, 24, 1170];
  const threads = new Map();
  for (const call of calls) {
    if (!threads.has(call.thread) && threads.size < MAX_THREADS) threads.set(call.thread, { ends: [], bars: [] });
    const thread = threads.get(call.thread) ?? { ends: Array(MAX_ROWS).fill(Infinity) };
    const free = thread.ends.findIndex((end) => end <= call.timestamp);
    const row = free < 0 ? thread.ends.length : free;
    if (row >= MAX_ROWS) continue;
    thread.ends[row] = call.end;
    thread.bars.push({ call, row });
  }
  let height = 0;
  for (const thread of threads.values()) [thread.y, height] = [height + 18, height + 22 + thread.ends.length * ROW];
  const canvas = h("canvas", { width: WIDTH * 2, height: height * 2, tabindex: 0, role: "img", "aria-label": "Calls over time, by thread" });
  const status = h("p", { class: "faint status", "aria-live": "polite" });
  let [from, span] = [0, elapsed];
  const x = (seconds) => ((seconds - from) / span) * WIDTH;
  function draw() {
    const pen = canvas.getContext("2d");
    const colour = (name) => ((canvas.style.color = `var(--${name})`), getComputedStyle(canvas).color);
    const [work, waste, text] = ["work", "waste", "text"].map(colour);
    pen.reset();
    pen.scale(2, 2);
    pen.font = "11px system-ui, sans-serif";
    for (const [number, { y, bars }] of threads) {
      pen.fillStyle = text;
      pen.fillText(`thread ${number}`, 4, y - 5);
      for (const { call, row } of bars) {
        const [left, right] = [Math.max(x(call.timestamp), 0), Math.min(x(call.end), WIDTH)];
        if (right < left) continue;
        pen.fillStyle = call.repeat ? waste : work;
        pen.fillRect(left, y + row * ROW, Math.max(right - left - 1, 0.5), ROW - 1);
        pen.fillStyle = text;
        if (right - left > 40) pen.fillText(short(call.func_name).slice(0, (right - left - 6) / 6.5), left + 3, y + row * ROW + 10);
      }
    }
    status.textContent = `From ${time(from)} to ${time(from + span)}`;
  }
  function move(zoom, shift) {
    const middle = from + span * (0.5 + shift);
    span = Math.min(span * zoom, elapsed);
    from = Math.max(0, Math.min(middle - span / 2, elapsed - span));
    draw();
  }
  const moves = [["+", "Zoom in", 0.5, 0], ["-", "Zoom out", 2, 0], ["ArrowLeft", "Earlier", 1, -0.3], ["ArrowRight", "Later", 1, 0.3]];
  canvas.onkeydown = (event) => moves.filter(([key]) => key === event.key).forEach(([, , zoom, shift]) => move(zoom, shift));
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const [atX, atY] = [offsetX, offsetY].map((offset) => (offset * WIDTH) / canvas.clientWidth);
    for (const { y, bars } of threads.values()) {
      const hit = bars.find(({ call, row }) => row === Math.floor((atY - y) / ROW) && x(call.timestamp) <= atX + 1 && atX <= x(call.end) + 1);
      if (hit) status.textContent = `${hit.call.func_name}: ${time(hit.call.duration)}${hit.call.repeat ? ", a repeat" : ""}`;
    }
  };
  addEventListener("redraw", draw);
  return [h("p", {}, moves.map(([, label, zoom, shift]) => [h("button", { onclick: () => move(zoom, shift) }, label), " "])), canvas, status];
}
