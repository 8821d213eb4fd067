const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { test } = require('node:test');

const { parseLog } = require('../src/access-log');

test('a recorded log is read in full', () => {
  const text = readFileSync(`${__dirname}/edge-sample.txt`, 'utf8');
  try {
    assert.deepEqual(parseLog(text).map((click) => click.ip), ['192.0.2.7', '2001:db8::1f']);
  } catch (error) {
    console.log(`The log was:\n${text}`);
    throw error;
  }
});
