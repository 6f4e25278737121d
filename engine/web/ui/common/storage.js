// The browser's local storage, with a key space for each project.

export class ProjectStorage {
  /** @param {string} root the project's directory, since successive servers on one port share an origin */
  constructor(root) {
    this.root = root;
  }

  /** @param {string[]} key @returns {any} null if nothing is stored */
  loadValue(key) {
    return JSON.parse(localStorage.getItem(JSON.stringify([this.root, ...key])) ?? "null");
  }

  /** Returns false if the storage is full. @param {string[]} key @param {unknown} value null removes the key */
  storeValue(key, value) {
    const name = JSON.stringify([this.root, ...key]);
    try {
      if (value === null) localStorage.removeItem(name);
      else localStorage.setItem(name, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }
}
