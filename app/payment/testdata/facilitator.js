// Serves the official x402 facilitator on loopback and prints its address. The first part of a path picks one of three.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { ExactEvmScheme, registerExactEvmScheme } from "@x402/evm/exact/facilitator";
import { createWalletClient, http, publicActions } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { baseSepolia } from "viem/chains";

const network = "eip155:84532";
const eip6492AllowedFactories = [process.env.WALLET_FACTORY];

function signerOf(key) {
  const account = privateKeyToAccount(key);
  const client = createWalletClient({ account, chain: baseSepolia, transport: http(process.env.RPC_URL), pollingInterval: 100 });
  return toFacilitatorEvmSigner({ ...client.extend(publicActions), address: account.address });
}

const signer = signerOf(process.env.RELAYER_KEY);
const facilitators = {
  usual: registerExactEvmScheme(new x402Facilitator(), { signer, networks: network, eip6492AllowedFactories }),
  "no-gas": registerExactEvmScheme(new x402Facilitator(), { signer: signerOf(generatePrivateKey()), networks: network }),
  "v2-only": new x402Facilitator().register(network, new ExactEvmScheme(signer)),
};

async function answer(request) {
  const [, name, action] = request.url.split("/");
  if (action === "supported") {
    return facilitators[name].getSupported();
  }
  const { paymentPayload, paymentRequirements } = await json(request);
  return facilitators[name][action](paymentPayload, paymentRequirements);
}

const server = createServer((request, response) =>
  answer(request).then(
    (reply) => response.end(JSON.stringify(reply)),
    (error) => response.writeHead(500).end(JSON.stringify({ error: error.message })),
  ),
);
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
