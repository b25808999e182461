/** NATS answers here, in any account, with that account's own counters and the server's time. */
export const accountStatistics = "$SYS.REQ.ACCOUNT.PING.STATZ";
