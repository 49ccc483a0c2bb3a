"use strict";

const $ = (id) => document.getElementById(id);
const stemOf = (file) => file.name.replace(/\.[^.]*$/, "");
const workerUrl = URL.createObjectURL(new Blob([$("worker").textContent], { type: "text/javascript" }));
let worker;
let chosen;
let compiling; // The file in the worker's hands.

function show(message, failed = false) {
  $("status").textContent = message;
  $("status").classList.toggle("failed", failed);
  $("compile").disabled = !chosen || !!compiling || $("npu").length === 0;
  $("cancel").hidden = $("progress").hidden = !compiling;
}

function finish(message, failed) {
  compiling = undefined;
  show(message, failed);
}

function offer(link, name, content) {
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([content]));
  link.download = name;
}

const handlers = {
  ready({ targets }) {
    if ($("npu").length > 0) return;
    for (const { name } of targets.npus) $("npu").add(new Option(name, name, false, name === "ethos-u55-128"));
    show("");
  },
  progress({ stage, done }) {
    $("progress").value = done;
    show(`${stage}: ${Math.round(100 * done)}%`);
  },
  done({ extension, file, report, arenaBytes, fastBytes, npuOperatorCount, cpuOperatorCount }) {
    const stem = stemOf(compiling);
    offer($("download"), `${stem}_vela.${extension}`, file);
    offer($("download-report"), `${stem}_report.html`, report);
    $("download").textContent = `Download ${$("download").download}`;
    $("report").srcdoc = report;
    $("result").hidden = false;
    const bytes = (count) => `${count.toLocaleString("en")} bytes`;
    finish(`Arena ${bytes(arenaBytes)}${fastBytes > 0 ? `, fast SRAM ${bytes(fastBytes)}` : ""}, file ` +
      `${bytes(file.length)}. ${npuOperatorCount} operators on the NPU, ${cpuOperatorCount} on the CPU.`);
  },
  failed: ({ message }) => finish(message, true),
};

// A busy worker reads no messages, so to cancel is to replace it.
function startWorker() {
  worker?.terminate();
  worker = new Worker(workerUrl);
  worker.onmessage = ({ data }) => handlers[data.type](data);
  worker.onerror = handlers.failed;
}

function choose(file) {
  if (!file) return;
  chosen = file;
  $("name").textContent = `${file.name} (${file.size.toLocaleString("en")} bytes)`;
  $("result").hidden = true;
  show("");
}

$("file").onchange = () => choose($("file").files[0]);
document.ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  choose(event.dataTransfer.files[0]);
};

$("form").onsubmit = async (event) => {
  event.preventDefault();
  compiling = chosen;
  $("result").hidden = true;
  $("progress").removeAttribute("value");
  show("Reading the model");
  const options = { name: stemOf(chosen), "accelerator-config": $("npu").value, optimise: $("optimise").value };
  if ($("budget").value) options["arena-cache-size"] = $("budget").valueAsNumber * 1024;
  try {
    const model = new Uint8Array(await compiling.arrayBuffer());
    if (compiling) worker.postMessage({ model, options });
  } catch (error) {
    handlers.failed(error);
  }
};

$("cancel").onclick = () => {
  startWorker();
  finish("Cancelled.");
};

startWorker();
