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
async function withReport(command, look, { status = 0, width = 1280, colorScheme = "light" } = {}) {
  const folder = fs.mkdtempSync(path.join(scratch, "out"));
  const done = spawnSync(process.env.TWINRAIL, [...command, "--out", folder], { encoding: "utf8" });
  assert.equal(done.status, status, done.stdout + done.stderr);
  const file = path.join(folder, "report.html");

  const page = await (await browser).newPage({
    offline: true,
    colorScheme,
    viewport: { width, height: 900 },
  });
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
    assert.match(await text("#links"), /fast: node0 → switch1.0/);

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
      const failovers = result.events.filter(({ type }) => type === "failover");
      const sentences = await page.locator("#failovers li").allInnerTexts();
      assert.equal(sentences.length, result.counters.failovers);
      near(1e6 * sentences[0].match(/Recovery took ([\d.]+) ms/)[1], failovers[0].recovery_ns, 0.001);
      const { startValue, endValue } = await chart("sequence", (chart) => chart.getOption().dataZoom[0]);
      assert.ok(startValue <= failovers[0].at_ns && failovers[0].at_ns <= endValue);
      assert.equal(await text("[role=status]"), "The view is of the first failover.");

      const all = await plotted("sequence");
      assert.equal(all.resent.length, result.counters.retransmits);
      assert.equal(all.fault.length, result.counters.faults_injected);
      assert.ok(all.lost.length > 0 && all.timeout.length > 0);
      assert.equal(Math.max(...(await plotted("credits"))["credits in use"].map(([, held]) => held)), 64);

      await page.locator("#sequence .chart").hover();
      const before = await visibleSpan("sequence");
      await page.keyboard.down("Control");
      await page.mouse.wheel(0, -400);
      await page.keyboard.up("Control");
      while ((await visibleSpan("sequence")) === before) await page.waitForTimeout(20);
      assert.ok((await visibleSpan("sequence")) < before);

      const [zoomed, scrolled] = [await visibleSpan("sequence"), await page.evaluate(() => scrollY)];
      await page.mouse.wheel(0, 200);
      await page.waitForFunction((before) => scrollY > before, scrolled);
      assert.equal(await visibleSpan("sequence"), zoomed);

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

const fabric = (rail, more) =>
  written({
    ranks: 16,
    payload: "none",
    rails: [{ model: "queue", topology: { type: "fat_tree", down: [4, 4], up: [1, 2] }, ...rail }],
    workload: { pattern: "incast", size: "256KiB", count: 2 },
    ...more,
  });
const rowsOf = (page, id) =>
  page
    .locator(`#${id} tr`)
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
const cablesIn = (page, state) =>
  page.locator(`#topology line[data-state^="${state}"] title`).allTextContents();

test("a congested run shows who suffered and where, as its result and messages.csv have it", () =>
  withReport(
    [
      "run",
      fabric(
        { buffer: "64KiB" },
        { faults: [{ action: "link_down", link: ["switch1.1", "switch2.0"], at: "30us" }] },
      ),
    ],
    async ({ page, result, plotted, folder }) => {
      const messages = fs
        .readFileSync(path.join(folder, "messages.csv"), "utf8")
        .trim()
        .split("\n")
        .slice(1)
        .map((row) => row.split(",").map(Number));
      assert.equal(messages.length, result.messages.delivered);
      const slowdowns = messages.map((row) => row[6]).sort((a, b) => a - b);
      const { p50, p99 } = await plotted("slowdown");
      near(p50[0][1], slowdowns[14], 0.001);
      near(p99[0][1], slowdowns.at(-1), 0.001);

      const resends = (await plotted("rank-resends"))["frames resent"];
      assert.equal(sum(resends), result.counters.retransmits);
      assert.equal(resends[5], sum(messages.filter(([from]) => from === 5).map((row) => row[7])));
      near(Math.max(...(await plotted("rank-latency")).longest.slice(1)), result.latency_ns.max, 0.001);
      await page.locator("#rank-resends select").selectOption("receiver");
      assert.equal((await plotted("rank-resends"))["frames resent"][0], result.counters.retransmits);
      assert.ok((await plotted("throughput")).net.every(([, rate]) => rate <= 100e9));

      const { links } = result.rails[0];
      const worst = (key) => links.reduce((one, other) => (other[key] > one[key] ? other : one));
      const nameOf = ({ from, to }) => `${from} → ${to}`;
      const [headings, first] = await rowsOf(page, "links");
      assert.ok(first[0].startsWith(nameOf(worst("drops"))));
      assert.equal(first[headings.indexOf("Drops ▾")], worst("drops").drops.toLocaleString("en-US"));
      await page.getByRole("button", { name: "Busy" }).click();
      assert.ok((await rowsOf(page, "links"))[1][0].startsWith(nameOf(worst("busy_ns"))));

      assert.equal(
        await page.locator("#topology line").count(),
        new Set(links.map(({ from, to }) => [from, to].sort().join())).size,
      );
      const dead = await cablesIn(page, "dead");
      assert.equal(dead.length, 1);
      assert.match(dead[0], /switch1.1 → switch2.0: went down/);
    },
  ));

test("on a dark phone, pauses are shown, and the column that orders the links is in view", () =>
  withReport(
    ["run", fabric({ on_full: "pause" })],
    async ({ page, result, text, chart }) => {
      const isLong = ({ paused_ns }) => paused_ns >= 0.05 * result.elapsed_ns;
      assert.equal((await cablesIn(page, "paused")).length, result.rails[0].links.filter(isLong).length);
      assert.match((await cablesIn(page, "busy"))[0], /switch1.0 → node0/);
      assert.match(await text("#breakdown"), /held by pauses\s+[1-9]\d/);

      await page.getByLabel("Sort by").selectOption("Peak queue");
      const { x, width } = await page.getByRole("button", { name: "Peak queue ▾" }).boundingBox();
      assert.ok(x + width <= 390);
      assert.ok(await page.locator("#links .scroll").evaluate((box) => box.scrollWidth <= box.clientWidth));

      const brightness = (color) => sum(color.match(/\d+/g).slice(0, 3).map(Number)) / 765;
      assert.ok(
        brightness(await page.locator("#links").evaluate((box) => getComputedStyle(box).backgroundColor)) <
          0.2,
      );
      assert.ok(await chart("throughput", (chart) => chart.getZr().isDarkMode()));
    },
    { width: 390, colorScheme: "dark" },
  ));

test("a stalled run's links are measured over the time that traffic lasted, and its ranks show what is missing", () =>
  withReport(
    ["run", fabric({ buffer: "64KiB" }, { protocol: { reliability: false } })],
    async ({ page, result, plotted }) => {
      await page.getByRole("button", { name: "Busy" }).click();
      assert.ok(Number.parseFloat((await rowsOf(page, "links"))[1][1]) > 50);
      assert.equal(
        sum((await plotted("rank-resends"))["messages not delivered"]),
        result.messages.sent - result.messages.delivered,
      );
    },
    { status: 1 },
  ));

test("a message's view has only its own faults, and says what it leaves out", async () => {
  const sends = {
    0: [{ op: "isend", to: 1, size: 1000, repeat: 3 }],
    1: [{ op: "recv", from: 0, repeat: 3 }],
  };
  const lossy = written({
    workload: { script: sends },
    faults: [
      { action: "lose", to: 1, nth: 3 },
      { action: "duplicate", to: 1, nth: 1 },
    ],
  });
  await withReport(["run", lossy], async ({ page, plotted }) => {
    const faults = [];
    for (const name of ["0:1:0", "0:1:1", "0:1:2"]) {
      await page.getByLabel("Message, pair or rank").fill(name);
      const { fault = [], refused = [] } = await plotted("sequence");
      faults.push([fault.length, refused.length]);
    }
    assert.deepEqual(faults, [
      [1, 1],
      [0, 0],
      [1, 0],
    ]);
  });

  const long = written({ payload: "none", workload: { pattern: "incast", size: "1GiB" } });
  await withReport(["run", long], async ({ page, text, folder }) => {
    await page.getByLabel("Message, pair or rank").fill("1:0:0");
    assert.match(await text("[role=status]"), /Only [\d,]+ of its 16,386 frames are drawn/);
    execFileSync(process.env.TWINRAIL, ["report", folder, "--until", "1ms"]);
    await page.reload();
    await page.getByLabel("Message, pair or rank").fill("1:0:0");
    assert.match(await text("[role=status]"), /was still under way at 2 ms/);
  });
});

test("a sweep's line breaks where all runs failed", () =>
  withReport(
    [
      "sweep",
      written({
        workload: { pattern: "pingpong" },
        faults: [{ action: "lose", nth: 1, frame: "rendezvous" }],
      }),
      "--vary",
      "protocol.eager_limit=0,4,64",
      "--vary",
      "workload.size=8,32,1024",
      "--seeds",
      "2",
    ],
    async ({ plotted, result }) => {
      const series = await plotted("along-0");
      assert.deepEqual(
        series["8"].map(([, mean]) => mean === null),
        [false, false, true],
      );
      assert.equal(
        series["all runs failed"].length,
        result.points.filter(({ passed }) => passed === 0).length,
      );
    },
    { status: 1 },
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
      const { lost, data = [] } = await plotted("sequence");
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

test("an exhaustive search shows its steps, and a tuning which keys mattered", async () => {
  const search = ["explore", example("three_messages.json"), "--exhaustive"];
  await withReport(
    [...search, "--set", "protocol.credit_encoding=increments"],
    async ({ page, result }) =>
      assert.deepEqual(await page.locator("#steps li").allInnerTexts(), result.failure.steps),
    { status: 1 },
  );
  const vary = ["--vary", "protocol.max_retries=2,3", "--vary", "protocol.eager_limit=64,256"];
  await withReport(["tune", example("three_messages.json"), ...vary], async ({ chart, result, text }) => {
    assert.match(
      await text("#effects"),
      /protocol.eager_limit\s+256.*\+\d+.\d%\s+protocol.max_retries.*0.0%/,
    );
    const plotted = await chart("along-1", (shown) =>
      shown.getOption().series[0].data.map(({ value }) => value[1]),
    );
    assert.deepEqual(
      plotted,
      result.tried.map(({ mean }) => mean),
    );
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
