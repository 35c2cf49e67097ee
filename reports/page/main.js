import { showComparison } from "./compare.js";
import { showExploration } from "./explore.js";
import { showRun } from "./run.js";
import { showSweep } from "./sweep.js";
import { showTuning } from "./tune.js";

const data = JSON.parse(document.getElementById("data").textContent);
document.title = `${data.result.scenario} · twinrail ${data.kind}`;
const show = {
  run: showRun,
  sweep: showSweep,
  compare: showComparison,
  explore: showExploration,
  tune: showTuning,
}[data.kind];
show(data);
