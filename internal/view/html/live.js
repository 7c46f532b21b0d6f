"use strict";
{
  const page = document.getElementById("page");
  const gone = document.getElementById("gone");
  const pause = document.getElementById("pause");
  let answered = new Date(), paused = false;

  // Changing only what differs keeps the reader's focus, selection and scrolling.
  const patch = (old, fresh) => {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.data !== fresh.data) old.data = fresh.data;
      return;
    }
    if (old.isEqualNode(fresh)) return;
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    const wanted = [...fresh.childNodes];
    for (const child of [...old.children]) if (child.id && !wanted.some(w => w.id === child.id)) child.remove();
    let next = old.firstChild;
    for (const want of wanted) {
      let match = next;
      while (want.id && match && match.id !== want.id) match = match.nextSibling;
      if (match && match.nodeName === want.nodeName && (match.id || "") === (want.id || "")) {
        while (next !== match) next = drop(next);
        patch(match, want);
        next = match.nextSibling;
      } else {
        old.insertBefore(want, next);
      }
    }
    while (next) next = drop(next);
  };
  const drop = node => {
    const next = node.nextSibling;
    node.remove();
    return next;
  };

  // Rows must not change places under a reader who is about to follow one's link.
  const keepRows = fresh => {
    const link = page.querySelector("tbody a:hover, tbody a:focus");
    const rows = link && fresh.querySelector(`#${link.closest("section").id} tbody`);
    rows?.replaceWith(link.closest("tbody").cloneNode(true));
  };

  const update = async () => {
    try {
      const response = await fetch(location.href, {headers: {Accept: "text/html"}, cache: "no-store", signal: AbortSignal.timeout(10000)});
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("page");
      if (!fresh) throw new Error("a proxy answered in the server's place");
      if (paused) return;
      keepRows(fresh);
      patch(page, fresh);
      answered = new Date();
      gone.textContent = "";
    } catch {
      gone.textContent ||= `The server is not answering. These figures are from ${answered.toLocaleTimeString()}. Still trying.`;
    }
  };
  const tick = async () => {
    if (!paused && !document.hidden) await update();
    setTimeout(tick, page.dataset.every);
  };
  setTimeout(tick, page.dataset.every);

  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Paused. Resume updates" : "Pause updates";
    pause.classList.toggle("paused", paused);
  });
}
