import { inspect } from "node:util";
import { expect, test } from "vitest";
import { proxyFor } from "../../clients/proxy/settings.ts";
import { stubProxyEnv } from "../support/proxy.ts";

// These only ask which way a request would go. None is sent.
const origin = "http://proxy.test:3128";
function chosen(url: string, env) {
  stubProxyEnv(env);
  return proxyFor(new URL(url));
}

test.each([
  ["https://a.test", { HTTPS_PROXY: origin, https_proxy: "other.test", HTTP_PROXY: "other.test" }, origin],
  ["https://a.test", { HTTPS_PROXY: "", https_proxy: origin }, origin],
  ["http://a.test", { http_proxy: origin, HTTPS_PROXY: "other.test" }, origin],
  ["https://a.test", { HTTP_PROXY: origin }, undefined],
  ["http://a.test", { HTTPS_PROXY: origin }, undefined],
  ["https://a.test", { HTTPS_PROXY: origin, no_proxy: "a.test" }, undefined],
  ["https://a.test", { HTTPS_PROXY: "proxy.test:3128" }, origin],
  ["https://a.test", { HTTPS_PROXY: "me:secret@proxy.test:3128" }, origin],
  ["https://a.test", { HTTPS_PROXY: "https://proxy.test/" }, "https://proxy.test"],
])("%s with %j goes through %s", (url, env, expected) => {
  expect(chosen(url, env)?.origin).toBe(expected);
});

test.each([
  ["*", ["a.test", "192.0.2.1"], []],
  ["example.test", ["example.test", "a.b.example.test:5000", "example.test."], ["badexample.test", "example.test.a"]],
  [".example.test", ["a.example.test"], ["example.test"]],
  ["*.example.test", ["a.example.test"], ["example.test"]],
  [" b.test , EXAMPLE.test,", ["example.test", "b.test"], ["c.test", "c.test."]],
  ["a.test:443,b.test:5000", ["a.test", "b.test:5000"], ["a.test:5000", "b.test"]],
  ["192.0.2.1,192.0.2.2:5000", ["192.0.2.1:8", "192.0.2.2:5000"], ["192.0.2.2", "192.0.2.11"]],
  ["192.0.2.0/25,2001:db8::/64", ["192.0.2.127", "[2001:db8::5]"], ["192.0.2.128", "[2001:db8:1::5]", "a.test"]],
  ["2001:db8::1,[2001:db8::2]:5000", ["[2001:db8::1]", "[2001:db8::2]:5000"], ["[2001:db8::2]"]],
  ["192.0.2.0/33,192.0.2.0/,2.1,/,:,.", [], ["192.0.2.1", "a.test"]],
])("NO_PROXY=%s spares %j, and not %j", (NO_PROXY, spared, proxied) => {
  const isSpared = (host) => !chosen(`https://${host}`, { HTTPS_PROXY: origin, NO_PROXY });
  expect([...spared, ...proxied].filter(isSpared)).toEqual(spared);
});

test.each([
  "localhost:5000",
  "127.8.0.1",
  "[::1]",
  "[::ffff:127.0.0.1]",
  "169.254.169.254",
  "169.254.170.2",
  "[fd00:ec2::254]",
  "metadata.google.internal.",
])("%s never has a proxy", (host) => {
  expect(chosen(`http://${host}`, { HTTP_PROXY: origin })).toBeUndefined();
});

test("a password is decoded, and kept out of the proxy's name", () => {
  expect(chosen("https://a.test", { HTTPS_PROXY: "http://me:p%40ss%@proxy.test:3128" })).toEqual({
    origin,
    href: "http://me:p%40ss%@proxy.test:3128",
    headers: { "Proxy-Authorization": `Basic ${btoa("me:p@ss%")}` },
  });
});

test.each([
  "socks5://me:7777@proxy.test",
  "http://me:7777@proxy.test:port",
  "http://me:7777#x@proxy.test",
  "me:7777/x@proxy.test",
])("%s is refused, and not quoted", async (HTTPS_PROXY) => {
  const error = await (async () => chosen("https://a.test", { HTTPS_PROXY }))().catch((error) => error);
  expect(error).toMatchObject({ code: "unavailable", message: expect.stringContaining("HTTPS_PROXY is not") });
  expect(inspect(error)).not.toContain("7777");
});
