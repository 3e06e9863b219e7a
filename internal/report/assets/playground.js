"use strict";

const $ = (id) => document.getElementById(id);
const methodNames = { fast: "FAST", cofft: "CoFFT" };
const longAnswer = 140; // characters, past which an answer is no headline

let key = "";
let picture; // a promise of the data URL that is sent
let running; // the AbortController of the latest answer

// Runs an action of the user's, and shows why it failed.
async function attempt(action) {
  $("error").textContent = "";
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") $("error").textContent = error.message;
  }
}

async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers }).catch(lost);
  if (response.ok) return response;
  if (response.status === 401) {
    $("unlock").hidden = false;
    $("key").select();
    throw new Error(key ? "The server refused that key." : "");
  }
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The server answered with status ${response.status}.`);
}

function lost(error) {
  throw error.name === "AbortError" ? error : new Error(`The connection to the server failed: ${error.message}`);
}

// Yields the chunks of a streamed answer.
async function* chunks(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(lost);
    if (done) throw new Error("The server closed the connection before the answer ended.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const data = line.slice("data:".length).trim();
      if (data === "[DONE]") return;
      yield JSON.parse(data);
    }
  }
}

async function listModels() {
  const { data } = await (await call("v1/models")).json();
  const name = ({ id, method }, i) => methodNames[method] ?? (i === 0 ? "Base model" : `Adapter ${id}`);
  const chosen = $("model").value || data.find(({ method }) => method === "fast")?.id;
  $("model").replaceChildren(...data.map((model, i) => new Option(name(model, i), model.id, false, model.id === chosen)));
  $("base").textContent = data[0].id;
  $("unlock").hidden = true;
  $("question").focus();
}

async function choose(file) {
  const image = new Image();
  image.src = URL.createObjectURL(file);
  await image.decode().catch(() => {
    throw new Error(`${file.name} is not an image that this browser can show.`);
  });
  running?.abort();
  URL.revokeObjectURL($("preview").src);
  $("preview").src = image.src;
  $("pixels").setAttribute("href", image.src); // every figure of the evidence is a view of this copy
  $("bare").style.setProperty("--aspect", image.width / image.height);
  $("evidence").replaceChildren();
  $("invitation").hidden = $("exchange").hidden = true;
  $("bare").hidden = false;
  $("question").focus();
  picture = encode(file, image);
}

// A JPEG or PNG file is sent as it is. Any other is sent as it is shown, since the server
// may not read it, or may turn it by an EXIF tag that the browser ignores.
async function encode(file, image) {
  if (!["image/jpeg", "image/png"].includes(file.type)) {
    const canvas = new OffscreenCanvas(image.width, image.height);
    canvas.getContext("2d").drawImage(image, 0, 0);
    file = await canvas.convertToBlob();
  }
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function ask() {
  if (!picture) throw new Error("Choose an image first.");
  const question = $("question").value.trim();
  running = new AbortController();
  $("asked").textContent = question;
  $("answer").textContent = $("evidence").textContent = $("status").textContent = "";
  $("exchange").hidden = false;
  setBusy(true);
  try {
    const content = [{ type: "image_url", image_url: { url: await picture } }, { type: "text", text: question }];
    const body = JSON.stringify({
      model: $("model").value,
      messages: [{ role: "user", content }],
      stream: true,
      stream_options: { include_usage: true, include_drawings: true },
    });
    const response = await call("v1/chat/completions", { method: "POST", body, signal: running.signal });
    for await (const chunk of chunks(response)) show(chunk);
  } finally {
    if (running.signal.aborted) $("status").textContent = "Stopped.";
    setBusy(false);
  }
}

function show({ error, usage, choices }) {
  if (error) throw new Error(error.message);
  const { delta, drawing, finish_reason: ending } = choices[0] ?? {};
  $("answer").append(delta?.content ?? "");
  $("answer").classList.toggle("long", $("answer").textContent.length > longAnswer);
  if (drawing) $("evidence").innerHTML = drawing; // the server's templates have escaped the model's text
  if (ending === "length") $("status").append("Cut off at the token limit. ");
  if (usage) $("status").append(`${usage.prompt_tokens} tokens read, ${usage.completion_tokens} written.`);
}

function setBusy(busy) {
  if (document.activeElement.matches("#ask, #stop")) $("question").focus();
  $("ask").disabled = busy;
  $("stop").disabled = !busy;
  $("answer").ariaBusy = busy;
}

function take(event, [file]) {
  if (!file) return;
  event.preventDefault();
  attempt(() => choose(file));
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  attempt(ask);
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value.trim();
  attempt(listModels);
};
$("question").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("ask").click();
};
$("stop").onclick = () => running.abort();
$("file").onchange = (event) => {
  take(event, $("file").files);
  $("file").value = ""; // so that the same file can be chosen again
};
document.onkeydown = (event) => {
  if (event.key === "Escape" && !event.isComposing) $("stop").click();
};
document.onpaste = (event) => take(event, event.clipboardData.files);
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  take(event, event.dataTransfer.files);
};

attempt(listModels);
