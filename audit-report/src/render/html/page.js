// The page's sections. One with no data is left out.

const { report, sources, trend } = JSON.parse(document.getElementById("data").textContent);
const { summary } = report;
const PAGE = 30;

function finding(found, index) {
  const multiplier = found.kind === "multiplier" && report.multipliers.find((it) => it.func_name === found.func_name);
  const cache = multiplier && report.cache_opportunities.find((it) => it.func_name === found.func_name);
  const source = Object.hasOwn(sources, found.location) && sources[found.location];
  const curve = (title, key, show) =>
    cache && lineChart(title, cache.curve.map((point) => [point.size, Math.max(point[key], 0)]), digits, show, Math.log);
  return h("details", { class: found.kind, open: index < 3 },
    h("summary", {},
      h("strong", {}, short(found.func_name)),
      h("span", { class: multiplier ? "alarm" : "" }, `${time(found.time_at_stake)} ${multiplier ? `wasted, ${multiplier.evidence}` : `at stake, ${found.kind.replace("_", " ")}`}`),
      h("span", { class: "faint" }, found.location.replace(/.*\/registry\/src\/[^/]*\//, ""))),
    h("p", {}, found.detail),
    h("p", {}, h("strong", {}, "What to do: "), found.advice),
    h("p", { class: "faint" }, found.call_path.map(short).join(" › "), found.includes.length > 0 && `. Explains ${found.includes.slice(0, 8).map(short).join(", ")}`),
    h("div", { class: "row" },
      source && h("pre", { tabindex: 0 }, source.lines.map((line, at) => `${String(source.first_line + at).padStart(5)}  ${line}\n`)),
      curve("Hit rate by LRU size", "hit_rate", percent), curve("Time saved by LRU size", "saving", time)));
}

function findings() {
  if (report.findings.length === 0) return h("p", {}, "Nothing was found.");
  const weighty = report.findings.findLastIndex((found) => found.time_at_stake >= summary.elapsed / 100) + 1;
  const list = h("div", { id: "finding-list" });
  const more = h("button", { onclick: () => show(PAGE) });
  function show(count) {
    const from = list.children.length;
    list.append(...report.findings.slice(from, from + count).map((found, at) => finding(found, from + at)));
    more.textContent = `Show more (${report.findings.length - list.children.length} left)`;
    more.hidden = list.children.length === report.findings.length;
  }
  show(Math.min(Math.max(weighty, 1), 8));
  return [list, more];
}

function functions() {
  const all = Object.entries(summary.functions).sort(([, a], [, b]) => b.self_duration - a.self_duration);
  const [list, charts] = [h("div", { id: "function-list" }), h("div", { class: "row" })];
  const latency = ([name, it]) => histogram(`Call times of ${short(name)}`, it.histogram, time);
  const plot = (entries) => charts.replaceChildren(...entries.map(latency).filter(Boolean));
  function show(text) {
    const matching = all.filter(([name]) => name.toLowerCase().includes(text.trim().toLowerCase()));
    const row = ([name, it]) => [h("button", { onclick: () => plot([[name, it]]) }, name), digits(it.call_count), ...[it.total_duration, it.self_duration, it.p50, it.p99, it.max_duration].map(time)];
    const rest = matching.length > PAGE ? h("p", { class: "faint" }, `and ${digits(matching.length - PAGE)} more; search to see them`) : "";
    list.replaceChildren(table(["function", "calls", "total", "self", "median", "p99", "slowest"], matching.slice(0, PAGE).map(row)) || "No function has that in its name.", rest);
    plot(matching.slice(0, 3));
  }
  show("");
  return all.length > 0 && [h("p", {}, h("input", { type: "search", placeholder: "Find a function", "aria-label": "Find a function", oninput: (event) => show(event.target.value) })), charts, list];
}

function overTime() {
  const { samples, gpus } = report.resources;
  const series = (title, value, show) => lineChart(title, samples.map((it) => [it.timestamp, value(it)]).filter(([, y]) => y != null), time, show);
  const byEpoch = (title, key, show) => lineChart(title, report.epochs.filter((it) => it[key] > 0).map((it) => [it.number, it[key]]), digits, show);
  const workers = report.workers.length > 1 ? report.workers.slice(0, 9) : [];
  return [
    series("Resident memory", (it) => it.resident_bytes, bytes),
    series("Cores in use", (it) => it.cpu_use, digits),
    workers.map(({ name }) => series(`CPU use of ${name}`, (it) => (Object.hasOwn(it.workers, name) ? it.workers[name] : null), percent)),
    gpus.map(({ name }, at) => [series(`Use of ${name}`, (it) => it.gpus[at]?.[0], percent), series(`Memory of ${name}`, (it) => it.gpus[at]?.[1], bytes)]),
    byEpoch("Time by epoch", "duration", time),
    byEpoch("Items a second by epoch", "items_per_second", digits),
  ];
}

function pipeline() {
  const some = (object) => Object.entries(object).slice(0, 100);
  const iterator = ([name, it]) => h("p", {}, h("strong", {}, `${name}: ${it.verdict.replace("_", "-")}. `),
    `${digits(it.items)} items, each after ${time(it.wait_per_item)} of waiting and ${time(it.consumer_per_item)} of consuming. ${it.advice}`);
  const workers = report.workers.filter((it) => it.items > 0);
  return [
    some(report.iterators).map(iterator),
    table(["worker", "items", "items a second", "against its pool", "busy"], workers.map((it) => [it.name, digits(it.items), digits(it.items_per_second), percent(it.relative_rate), percent(it.busy_duration / it.duration || 0)])),
    table(["counter", "count", "of its parent"], some(report.counters).map(([name, it]) => [name, digits(it.count), it.share == null ? "" : percent(it.share)])),
    row(some(report.values).map(([name, it]) => histogram(name, it.histogram, it.is_timing ? time : digits))),
  ];
}

function tasks() {
  const { count, durations, outliers } = report.tasks;
  const phase = ([name, it]) => [name, time(it.duration), percent(it.share), it.ratio == null ? "not typical" : `${digits(it.ratio)}×`];
  const outlier = (task, index) => h("details", { open: index === 0 },
    h("summary", {}, h("strong", {}, task.id), h("span", {}, `${time(task.duration)}, ${digits(task.ratio)}× the median`), task.cause && h("span", { class: "alarm" }, task.cause)),
    table(["phase", "time", "share", "against the typical"], Object.entries(task.phases).map(phase)),
    h("p", { class: "faint" }, Object.entries(task.errors).map(([kind, number]) => `${number} × ${kind}. `), task.timeouts > 0 && `${task.timeouts} timed out.`));
  return count > 0 && [row([histogram(`Times of ${digits(count)} tasks`, durations.histogram, time)]), outliers.map(outlier)];
}

function runs() {
  const series = (title, key, show) => lineChart(title, trend.map((run, at) => [at + 1, run[key]]), (at) => `run ${at}`, show);
  return [series("Time", "elapsed", time), series("Waste", "wasted", time), series(trend.at(-1)?.counts_items ? "Items a second" : "Calls a second", "throughput", digits)];
}

const hasContent = (content) => [content].flat(Infinity).some(Boolean);
const row = (charts) => hasContent(charts) && h("div", { class: "row" }, charts);
const hint = (text) => h("p", { class: "faint" }, text, h("span", { class: "key wasted" }), "wasted on repeats", h("span", { class: "key" }), "the rest");
const sections = [
  ["Findings", findings()],
  ["Flame graph", report.timing_tree.length > 0 && [hint("Click a bar or press Enter to zoom in, and Escape to zoom out."), flameGraph(report.timing_tree)]],
  ["Timeline", report.all_calls.length > 0 && report.run.processes === 1 && [hint("Each function's first calls. Keys: +, − and the arrows."), timeline(report.all_calls, summary.elapsed)]],
  ["Functions", functions()],
  ["Pipeline", pipeline()],
  ["Tasks", tasks()],
  ["Over time", row(overTime())],
  ["Earlier runs", row(runs())],
  ["Limits", report.limits.slice(0, 100).map((limit) => h("p", {}, limit.message, h("span", { class: "faint" }, " ", limit.functions.slice(0, 10).map(short).join(", "))))],
].filter(([, content]) => hasContent(content));

const redraw = () => dispatchEvent(new Event("redraw"));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
function switchColours() {
  const { style } = document.documentElement;
  style.colorScheme = (style.colorScheme ? style.colorScheme === "dark" : prefersDark.matches) ? "light" : "dark";
  redraw();
}
const anchor = (title) => title.toLowerCase().replace(" ", "-");
document.title = `Audit of ${report.run.program}`;
fill(document.body, {}, [
  h("header", {}, h("h1", {}, document.title, report.partial && " (partial)"), h("nav", {}, sections.map(([title]) => h("a", { href: `#${anchor(title)}` }, title))), h("button", { id: "colours", onclick: switchColours }, "Light or dark")),
  h("p", { class: "headline" },
    report.multipliers.length > 0 ? h("span", { class: "alarm" }, `${time(summary.wasted_duration)} wasted on repeats`) : "No work was proven to be repeated",
    ` in a run of ${time(summary.elapsed)}, with ${digits(summary.total_calls)} calls of ${digits(summary.unique_functions)} functions.`),
  h("main", {}, sections.map(([title, content]) => h("section", { id: anchor(title) }, h("h2", {}, title), content))),
]);
prefersDark.onchange = redraw;
redraw();
