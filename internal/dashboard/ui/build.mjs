// Writes the bundle into ../static/assets. With --check, fails if what is there differs.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = "../static/assets";
const { outputFiles } = await build({
  entryPoints: [
    { in: "src/main.tsx", out: "dashboard" },
    { in: "src/style/all.css", out: "dashboard" },
  ],
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  banner: { js: "/*! Includes Preact and uPlot: see licenses.txt */", css: "/*! Includes uPlot: see licenses.txt */" },
  write: false,
});

const licenses = Object.keys(JSON.parse(readFileSync("package.json", "utf8")).dependencies)
  .map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8").trim()}\n`)
  .join("\n\n");

for (const { path, text } of [...outputFiles, { path: `${outdir}/licenses.txt`, text: licenses }]) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`${path} is not what the source gives; run make dashboard`);
    process.exitCode = 1;
  }
}
