'use strict';

const LINE = /^(?<ip>[\d.]+) (?<time>\S+) \/(?<slug>\S+) "(?<agent>.*)"$/;

/** The clicks in a log from the edge. Lines that start with a semicolon are remarks. */
function parseLog(text) {
  const lines = text.split('\n').filter((line) => line && !line.startsWith(';'));
  return lines.map((line) => {
    const match = LINE.exec(line);
    if (!match) throw new SyntaxError(`cannot read: ${line}`);
    return { ...match.groups };
  });
}

module.exports = { parseLog };
