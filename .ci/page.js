// usage: node page.js CARGO_AUDITED RECORDING SCRATCH_FOLDER
// Drives the HTML page in headless Chromium, and loads the exports in speedscope.
const assert = require("node:assert");
const fs = require("node:fs");
const path = require("node:path");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [program, fixture, folder] = process.argv.slice(2);
const HOSTILE = "</script><img src=x onerror=alert(1)>;b";

function make(name, recording, ...command) {
  const [input, output] = [`${name}.input.json`, name].map((file) => path.resolve(folder, file));
  fs.writeFileSync(input, recording);
  execFileSync(program, [...command, input, "-o", output]);
  return output;
}

// The same run with 10,000 more functions. The text is edited, as its numbers need 64 bits.
function enlarged(text) {
  const { functions, paths } = JSON.parse(text);
  const small = (key, value) => (value > Number.MAX_SAFE_INTEGER ? 1 : value);
  const more = (each) => Array.from({ length: 10_000 }, (_, n) => JSON.stringify(each(n), small)).join(",");
  const newFunctions = more((n) => ({ ...functions[0], declaration: { ...functions[0].declaration, name: `f${n}` } }));
  const newPaths = more((n) => ({ ...paths[0], function: functions.length + n, time: 1e5, outer_time: 1e5 }));
  return text.replace('],"paths":[', `,${newFunctions}],"paths":[`).replace('],"checkpoints":[', `,${newPaths}],"checkpoints":[`);
}

(async () => {
  const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"]).toString().trim() });
  const page = await browser.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error));
  page.on("dialog", () => problems.push("a name ran as script"));
  page.on("request", (request) => /^(file|blob|data):/.test(request.url()) || problems.push(request.url()));
  // A curve needs two cache sizes, and the fixture has one.
  const twoSizes = fs.readFileSync(fixture, "utf8").replace('"hits":{"2":[4,80346722]}', '"hits":{"1":[1,20086680],"2":[3,60260042]}');
  const recording = twoSizes.replaceAll('"solve"', JSON.stringify(HOSTILE));

  await page.goto(`file://${make("page.html", recording, "html")}`);
  const titles = await page.locator("h2").allTextContents();
  for (const title of ["Findings", "Flame graph", "Timeline", "Functions", "Pipeline", "Tasks", "Over time"]) assert(titles.includes(title), title);
  assert.match(await page.locator("details").first().innerText(), /load.*wasted, confirmed[^]*Hit rate by LRU size/);
  assert((await page.locator("#function-list").innerText()).includes(HOSTILE) && (await page.locator("img").count()) === 0);
  const bar = page.locator("#flame button", { hasText: "load" });
  assert.match(await bar.getAttribute("style"), /--wasted:\s*[5-7]\d/);
  await bar.press("Enter");
  assert.equal(await page.locator("#flame button").count(), 3);
  await page.keyboard.press("Escape");
  assert((await page.locator("#flame button").count()) > 3);
  await page.locator("canvas").press("+");
  assert.doesNotMatch(await page.locator("#timeline .status").innerText(), /^From 0/);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.locator("#colours").press("Enter");
  assert.equal(await background(), light);

  const large = make("large.html", enlarged(recording), "html");
  const start = Date.now();
  await page.goto(`file://${large}`);
  await page.locator("input").fill("f9999");
  assert.equal(await page.locator("#function-list button").count(), 1);
  assert((await page.locator("*").count()) < 2000);
  console.log(`The page works. With 10,000 functions it opened and searched in ${Date.now() - start} ms.`);

  const speedscope = path.join(path.dirname(require.resolve("speedscope/package.json")), "dist/release/index.html");
  for (const [name, format] of [["trace.json", "trace"], ["stacks.txt", "stacks"], ["waste.txt", "waste"]]) {
    await page.goto(`file://${speedscope}`);
    await page.locator("input[type=file]").setInputFiles(make(name, recording, "export", "--format", format));
    await page.waitForFunction((name) => document.title.startsWith(name), name);
    await page.getByText("Sandwich").click();
    await page.getByText("fixture::load").first().waitFor();
  }
  console.log("speedscope reads the trace and the stacks.");
  assert.deepEqual(problems, []);
  await browser.close();
})().catch((error) => {
  console.error(error);
  process.exit(1);
});
