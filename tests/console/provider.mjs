// A real OpenID Connect provider on loopback. Its arguments are the package's path and a JSON file of settings.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { default: Provider } = await import(pathToFileURL(process.argv[2]));
const { port, keys, clients, accounts, audience } = JSON.parse(readFileSync(process.argv[3]));

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients,
  jwks: { keys },
  cookies: { keys: ["only-for-tests"] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], profile: ["name", "roles"], email: ["email"] },
  conformIdTokenClaims: false,
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...accounts[id] }) }),
  extraTokenClaims: (_, token) => accounts[token.clientId],
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, resource) => ({
        scope: "",
        audience: resource === "urn:foreseal" ? audience : resource,
        accessTokenFormat: "jwt",
      }),
    },
  },
});

// In place of a page that asks for a password: whoever gives an account's name is signed in to it.
provider.use(async (ctx, next) => {
  if (!ctx.path.startsWith("/interaction/")) return next();
  const { params } = await provider.interactionDetails(ctx.req, ctx.res);
  const accountId = ctx.query.account;
  if (!accountId) {
    ctx.type = "html";
    ctx.body = '<link rel="icon" href="data:,"><form><label>Account <input name="account"></label></form>';
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, accountId in accounts ? result : { error: "access_denied" }));
});

provider.listen(port, "127.0.0.1");
