// Opens each kind of report in Chromium, with no network, and holds what it plots to result.json.
const assert = require("node:assert/strict");
const { execFileSync, spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "twinrail-page-"));
const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = chromium.launch({ executablePath });
after(async () => {
  await (await browser).close();
  fs.rmSync(scratch, { recursive: true });
});

const example = (name) => path.join(__dirname, "../../scenarios/examples", name);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const near = (actual, expected, share = 1e-6) =>
  assert.ok(Math.abs(actual - expected) <= share * Math.abs(expected), `${actual} is not ${expected}`);

function written(scenario) {
  const file = path.join(scratch, "scenario.json");
  fs.writeFileSync(file, JSON.stringify(scenario));
  return file;
}

/** Runs a command with --out, opens its report, and lets `look` at it. */
async function withReport(command, look, { status = 0, width = 1280 } = {}) {
  const folder = fs.mkdtempSync(path.join(scratch, "out"));
  const done = spawnSync(process.env.TWINRAIL, [...command, "--out", folder], { encoding: "utf8" });
  assert.equal(done.status, status, done.stdout + done.stderr);
  const file = path.join(folder, "report.html");

  const page = await (await browser).newPage({ offline: true, viewport: { width, height: 900 } });
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on(
    "request",
    (request) => request.url() === pathToFileURL(file).href || complaints.push(request.url()),
  );
  await page.goto(pathToFileURL(file).href);

  const chart = (id, use, ...values) =>
    page.evaluate(`(${use})(chartIn(document.querySelector("#${id} .chart")), ...${JSON.stringify(values)})`);
  await look({
    page,
    folder,
    chart,
    bytes: fs.statSync(file).size,
    result: JSON.parse(fs.readFileSync(path.join(folder, "result.json"), "utf8")),
    text: (selector) => page.locator(selector).innerText(),
    /** The points of each series, by its name. */
    plotted: (id) =>
      chart(id, (chart) =>
        Object.fromEntries(
          chart
            .getOption()
            .series.reverse()
            .map(({ name = "", data }) => [name, data.map((item) => item.value ?? item)]),
        ),
      ),
    visibleSpan: (id) =>
      chart(id, (chart) => chart.getOption().dataZoom[0].endValue - chart.getOption().dataZoom[0].startValue),
  });
  assert.deepEqual(complaints, []);
  assert.ok(
    await page.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth),
    "it is too wide",
  );
  await page.close();
}

async function hover(page, chart, id, series) {
  const box = page.locator(`#${id} .chart`);
  await box.scrollIntoViewIfNeeded();
  await chart(
    id,
    (chart, seriesIndex) => chart.dispatchAction({ type: "showTip", seriesIndex, dataIndex: 0 }),
    series,
  );
  return box.textContent();
}

test("a run plots what its result says", () =>
  withReport(["run", example("two_rails.json")], async ({ result, plotted, text, folder }) => {
    assert.equal(await text("h1"), "Passed two_rails");
    const throughput = await plotted("throughput");
    for (const { name, payload_bytes } of result.rails) {
      const step = throughput[name][1][0] - throughput[name][0][0];
      near(sum(throughput[name].map(([, rate]) => (rate * step) / 8e9)), payload_bytes);
    }
    near(Math.max(...throughput.fast.map(([, rate]) => rate)), 100e9, 0.01);

    const latencies = (await plotted("latency"))[""];
    near(latencies.find(([, share]) => share >= 0.5)[0], result.latency_ns.p50, 0.002);
    near(latencies.at(-1)[0], result.latency_ns.max);
    assert.deepEqual((await plotted("matrix"))[""], [
      [1, 0, result.messages.bytes, result.messages.delivered],
    ]);
    const { posted, completed, ...frames } = await plotted("sequence");
    assert.equal(
      sum(Object.values(frames).map(({ length }) => length)),
      sum(result.rails.map((rail) => rail.frames)),
    );
    assert.match(await text("#links"), /fast\s+node0_UP/);

    const [, ...again] = (await text("#command")).split(" ");
    assert.deepEqual(
      JSON.parse(execFileSync(process.env.TWINRAIL, [...again, "--json"], { cwd: folder })),
      result,
    );
  }));

test("a failover is marked, and the diagram zooms and filters", () =>
  withReport(
    ["run", example("failover.json")],
    async ({ page, chart, result, plotted, text, visibleSpan }) => {
      const changes = (await plotted("throughput"))["rail changes"];
      assert.deepEqual(
        changes.map(([at]) => Math.round(at)),
        result.events.map((event) => event.at_ns).sort((a, b) => a - b),
      );
      const all = await plotted("sequence");
      assert.equal(all.resent.length, result.counters.retransmits);
      assert.equal(all.fault.length, result.counters.faults_injected);
      assert.ok(all.lost.length > 0 && all.timeout.length > 0);
      assert.equal(Math.max(...(await plotted("credits"))["credits in use"].map(([, held]) => held)), 64);

      await page.locator("#sequence .chart").hover();
      const before = await visibleSpan("sequence");
      await page.mouse.wheel(0, -400);
      while ((await visibleSpan("sequence")) === before) await page.waitForTimeout(20);
      assert.ok((await visibleSpan("sequence")) < before);

      const whole = await visibleSpan("queues");
      await chart("throughput", (chart) => chart.dispatchAction({ type: "dataZoom", start: 10, end: 20 }));
      near(await visibleSpan("queues"), whole / 10, 0.01);

      await page.getByLabel("Message, pair or rank").fill("0:1:0");
      assert.match(await text("[role=status]"), /^Message 0:1:0, of 4 MiB/);
      const one = await plotted("sequence");
      assert.equal(one.data.length, 66);
      assert.equal(one.completed.length, 1);
      await page.getByLabel("Message, pair or rank").fill("7:7:7");
      assert.match(await text("[role=status]"), /^Nothing here is 7:7:7/);
      await page.locator("#slowest a").first().click();
      assert.match(await text("[role=status]"), /in recovery/);
    },
  ));

test("a part of a run shows what the whole shows of it", () =>
  withReport(
    ["run", example("failover.json"), "--set", "payload=none"],
    async ({ page, folder, plotted }) => {
      execFileSync(process.env.TWINRAIL, ["report", folder, "--from", "2ms", "--until", "3ms"]);
      await page.reload();
      const throughput = await plotted("throughput");
      near(throughput.fast[0][1], 100e9, 0.01);
      const [[railWentDown]] = throughput.faults;
      assert.ok(throughput["lost frames"].every(([at]) => at > railWentDown - 0.25e6));
      assert.equal(sum((await plotted("matrix"))[""].map((cell) => cell[3])), 8);
    },
  ));

test("a failed run begins with its diagnosis, on a phone too", () =>
  withReport(
    ["run", written({ workload: { script: { 0: [{ op: "recv", from: 1 }] } } })],
    async ({ result, text }) => {
      assert.match(await text("h1"), /^Failed/);
      assert.ok((await text("main > noscript + *")).includes(result.diagnosis[0]));
    },
    { status: 1, width: 390 },
  ));

test("a real run is shown too", () =>
  withReport(
    ["run", example("halo.json"), "--backend", "shm"],
    async ({ result, plotted, text }) => {
      assert.equal(sum((await plotted("matrix"))[""].map((cell) => cell[2])), result.messages.bytes);
      assert.match(await text("#command"), /--backend shm$/);
    },
    { width: 390 },
  ));

test("a sweep has a curve and a band for each key, on a log axis where sizes double", () =>
  withReport(
    [
      "sweep",
      example("lossy.json"),
      "--set",
      "workload.count=10",
      "--set",
      "expect=null",
      "--seeds",
      "3",
      "--vary",
      "workload.size=1KiB..16KiB",
      "--vary",
      "protocol.on_ack_timeout=ask,resend",
    ],
    async ({ page, chart, result, plotted }) => {
      const asked = result.points.filter((point) => point.values[1] === "ask");
      const expected = (column) => asked.map((point, step) => [1024 << step, point.mean[column]]);
      assert.deepEqual((await plotted("along-0")).ask, expected(0));
      const { type, band } = await chart("along-0", (chart) => ({
        type: chart.getOption().xAxis[0].type,
        band: chart.getOption().series[1].data,
      }));
      assert.equal(type, "log");
      assert.deepEqual(
        band.map(([, , top]) => top),
        asked.map((point) => point.mean[0] + point.ci95[0]),
      );
      assert.equal((await plotted("along-1"))["2KiB"][1][1], result.points[3].mean[0]);

      await page.getByLabel("Show").selectOption("goodput_bps");
      assert.deepEqual((await plotted("along-0")).ask, expected(result.columns.indexOf("goodput_bps")));
    },
  ));

test("a comparison has both sides on one chart, with the error", () =>
  withReport(
    [
      "compare",
      example("pingpong.json"),
      "--backend",
      "shm",
      "--runs",
      "3",
      "--set",
      'rails.net.costs.copied.delay=[[0, "1ns"]]',
    ],
    async ({ result, plotted, text }) => {
      const { simulated, real, error_percent } = result.timing.elapsed_ns;
      const series = await plotted("timing");
      near(series.simulated[0], simulated / real.median);
      near(Math.max(...series["each real run"].slice(0, 3).map(([share]) => share)), real.max / real.median);
      assert.ok((await text("header")).includes(`${error_percent.toFixed(1)}%`));
    },
  ));

test("an exploration shows its shrunk case whole, or what it never reached", async () => {
  await withReport(
    ["explore", example("alternatives/increments.json")],
    async ({ result, plotted, text, chart }) => {
      assert.ok((await text("header")).includes(result.failure.result.diagnosis[0]));
      const { lost, data } = await plotted("sequence");
      const { startValue, endValue } = await chart("sequence", (chart) => chart.getOption().dataZoom[0]);
      assert.ok(lost.length > 0, "no case stalls without a loss");
      assert.ok([...lost, ...data].every(([sent]) => startValue <= sent && sent <= endValue));
      assert.ok(endValue < 1e9, "the minute of silence before the stall was declared is out of view");
      assert.match(
        await text("#sequence"),
        new RegExp(`All ${result.failure.result.rails[0].frames} frames`),
      );
    },
    { status: 1 },
  );
  await withReport(["explore", example("pingpong.json"), "--runs", "5"], async ({ result, text }) => {
    assert.ok((await text("#unreached")).includes(result.never_reached.counters[0]));
  });
});

test("markup in a name stays text", async () => {
  const name = "</script><b>x";
  const file = written({
    name,
    rails: [{ name }],
    workload: { pattern: "pingpong", count: 5 },
    faults: [{ action: "drop", rail: name, nth: 1 }],
  });
  await withReport(["run", file], async ({ page, chart, text, plotted }) => {
    assert.equal(await text("h1"), `Passed ${name}`);
    assert.ok(name in (await plotted("throughput")));
    assert.ok((await hover(page, chart, "throughput", 0)).includes(name));
    assert.ok((await hover(page, chart, "sequence", 0)).includes(name));
    assert.equal(await page.locator("b").count(), 0);
  });
  await withReport(["sweep", file, "--vary", `name=${name},y`], async ({ page, chart }) => {
    assert.ok((await hover(page, chart, "along-0", 0)).includes(name));
    assert.equal(await page.locator("b").count(), 0);
  });
});

test("a million messages among 1024 ranks make a small page, which says where it aggregates", () =>
  withReport(
    [
      "run",
      written({ ranks: 1024, payload: "none", workload: { pattern: "ring", size: 1024, count: 1000 } }),
    ],
    async ({ bytes, result, plotted, text }) => {
      assert.ok(bytes < 10e6);
      assert.equal(sum((await plotted("matrix"))[""].map((cell) => cell[3])), result.messages.delivered);
      assert.match(await text("#matrix"), /aggregates 16 ranks/);
      assert.match(await text("#sequence"), /Only [\d,]+ of [\d,]+ frames/);
    },
  ));
