// The SDK's notice about future Node versions is ten lines of prose, in the middle of a log of JSON lines.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
