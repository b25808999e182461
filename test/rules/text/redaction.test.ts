import { expect, test } from "vitest";
import { defaultRedactor, Redactor } from "../../../rules/text/redaction.ts";

const jwt = `eyJ${"a".repeat(12)}.${"b".repeat(12)}.c`;

test.each([
  [["--token=abc"], ["--token=[redacted]"]],
  [["--db-password=two words"], ["--db-password=[redacted]"]],
  [
    ["--password", "two words", "--verbose"],
    ["--password", "[redacted]", "--verbose"],
  ],
  [["-apiKey=abc"], ["-apiKey=[redacted]"]],
  [["-Dtrust.store.password=abc"], ["-Dtrust.store.password=[redacted]"]],
  [["--set=auth.token=abc"], ["--set=auth.token=[redacted]"]],
  [["PGPASSWORD=abc"], ["PGPASSWORD=[redacted]"]],
  [["postgres://app:p@ss@db/main"], ["postgres://app:[redacted]@db/main"]],
  [["https://example.com/?access_token=abc&page=2"], ["https://example.com/?access_token=[redacted]&page=2"]],
  [
    ["-H", "Authorization: Bearer abcdefgh"],
    ["-H", "Authorization: Bearer [redacted]"],
  ],
  [
    ["-u", "me:abc"],
    ["-u", "me:[redacted]"],
  ],
  [["--password=$ecret"], ["--password=[redacted]"]],
  [["password = abc"], ["password = [redacted]"]],
  [['curl -d "{\\"password\\":\\"abc\\"}"'], ['curl -d "{\\"password\\":\\"[redacted]\\"}"']],
  [["app:abc@tcp(db:3306)/main"], ["app:[redacted]@tcp(db:3306)/main"]],
  [["https://hooks.slack.com/services/T0/B0/abc"], ["https://hooks.slack.com/services/[redacted]"]],
  [
    ["-c", "PASSWORD='cut short"],
    ["-c", "PASSWORD='[redacted]"],
  ],
  [["x".repeat(65_537)], ["[redacted]"]],
  [[jwt], ["[redacted]"]],
  [[`AKIA${"A".repeat(16)}`], ["[redacted]"]],
  [['{"password": "a b", "user": "me"}'], ['{"password": "[redacted]", "user": "me"}']],
  [
    ["-c", "run --token abc; SECRET='a b' next"],
    ["-c", "run --token [redacted]; SECRET='[redacted]' next"],
  ],
])("with nothing configured, %j is shown as %j", (words, shown) => {
  expect(defaultRedactor.arguments(words)).toEqual(shown);
});

test.each([
  ["--token-file=/var/run/token"],
  ["--tls-private-key-file", "tls.key"],
  ["--key=/etc/tls/tls.key"],
  ["--secret-name=serving"],
  ["--authorization-mode=RBAC"],
  ["--anonymous-auth=false"],
  ["--topology-key=zone"],
  ["--token=$(TOKEN)"],
  ["--password", "--verbose"],
  ["--bypass=cache", "--keyboard=us", "--tokenizer=plain"],
  ["--auth-method=kubernetes", "--key-size=2048", "--enable-secret-rotation=2m", "--sort-key", "name"],
  ["--image=example.com/token:v1"],
  ["-u", "0:0"],
  ["-c", "date -u +%H:%M"],
  ["https://example.com:8443/a@b"],
  ["-c", "TOKEN=$(cat /token) run"],
])("%s is no credential", (...words) => {
  expect(defaultRedactor.arguments(words)).toEqual(words);
});

test.each([
  ["DD_API_KEY", "abc", true],
  ["SECRET_KEY_BASE", "abc", true],
  ["API_KEY1", "abc", true],
  ["AUTH_HEADER", "abc", true],
  ["MYSQL_PWD", "abc", true],
  ["Authorization", "abc", true],
  ["DATABASE", "mysql://app:abc@db", true],
  ["API_KEY_FILE", "key", false],
  ["AUTH_ENABLED", "true", false],
  ["LOG_LEVEL", "debug", false],
])("the value of %s, %s, is a credential: %s", (name, value, isCredential) => {
  expect(defaultRedactor.text(value, name)).toBe(isCredential ? value.replace("abc", "[redacted]") : value);
});

test.each([
  [["b+"], "abbcb", "a[redacted]c[redacted]"],
  [["a(b)c(d)?"], "abc abcd", "a[redacted]c a[redacted]c[redacted]"],
  [["abc", "bcd"], "abcde", "[redacted]e"],
  [["x*"], "é😀", "é😀"],
  [["secret"], "😀 secret é", "😀 [redacted] é"],
  [["other"], "other --token=abc", "[redacted] --token=[redacted]"],
])("the patterns %j redact %s to %s", (patterns, text, expected) => {
  expect(new Redactor(patterns).text(text)).toBe(expected);
});
