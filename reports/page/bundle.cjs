// Makes one file of report.html and all that it refers to. Usage: node bundle.cjs OUT.html
const fs = require("node:fs");
const path = require("node:path");
const esbuild = require("esbuild");

function bundled(name) {
  const options = { bundle: true, minify: true, write: false, nodePaths: [process.env.NODE_PATH] };
  return esbuild.buildSync({ entryPoints: [path.join(__dirname, name)], ...options }).outputFiles[0].text;
}

const page = fs
  .readFileSync(path.join(__dirname, "report.html"), "utf8")
  .replace(/<link rel="stylesheet" href="(.+)">/, (_, name) => `<style>${bundled(name)}</style>`)
  .replace(/<script type="module" src="(.+)"><\/script>/, (_, name) => `<script>${bundled(name)}</script>`);
fs.writeFileSync(process.argv[2], page);
