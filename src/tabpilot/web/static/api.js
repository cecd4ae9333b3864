// Talking to the JSON API. Whatever goes wrong is thrown as an Error whose message is fit to show.

export const UNREACHABLE = "tabpilot does not answer. If it was closed, start it again with tabpilot ui. Nothing is lost.";
const SIGNED_OUT = "tabpilot was started again. Open the new link that it printed, then come back to this tab.";

// XMLHttpRequest, because fetch cannot say how far an upload has got.
export function call(method, url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest(), isFile = body instanceof Blob;
    request.open(method, url);
    request.responseType = "json";
    if (body && !isFile) request.setRequestHeader("Content-Type", "application/json");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.onload = () => {
      if (request.status < 400) resolve(request.response);
      else reject(new Error(request.status === 401 ? SIGNED_OUT : request.response?.detail ?? request.statusText));
    };
    request.send(isFile ? body : body && JSON.stringify(body));
  });
}

export function upload(file, reading, say) {
  const limit = Number(document.body.dataset.uploadLimit), megabytes = (bytes) => (bytes / 1e6).toLocaleString("en");
  if (file.size > limit) {
    throw new Error(
      `${file.name} has ${megabytes(file.size)} MB, and the limit is ${megabytes(limit)} MB. ` +
        "Compress it, or start tabpilot ui with a higher --max-upload-mb.",
    );
  }
  const query = new URLSearchParams({ ...reading, name: file.name });
  const report = (share) => say(share < 1 ? `Uploading: ${Math.round(100 * share)}%` : "Reading the table…");
  return call("POST", `/api/datasets?${query}`, file, report);
}
