import { showComparison } from "./compare.js";
import { showExploration } from "./explore.js";
import { showRun } from "./run.js";
import { showSweep } from "./sweep.js";

const data = JSON.parse(document.getElementById("data").textContent);
document.title = `${data.result.scenario} · twinrail ${data.kind}`;
const show = { run: showRun, sweep: showSweep, compare: showComparison, explore: showExploration }[data.kind];
show(data);
