import * as z from "zod";

// zod compiles a parser for each object, which pays off in a server and not in one short run. A schema reads this
// setting when it is made, so a command imports this file first.
z.config({ jitless: true });
