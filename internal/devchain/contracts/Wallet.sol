// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.30;

/// A contract wallet (EIP-1271). Like real ones it takes a long signature: the ABI encoding of the owner's
/// 65 bytes and a note, which it ignores.
contract Wallet {
    // The genesis block writes to this slot.
    address public owner;

    constructor(address firstOwner) {
        owner = firstOwner;
    }

    function isValidSignature(bytes32 digest, bytes calldata signature) external view returns (bytes4) {
        (bytes memory inner,) = abi.decode(signature, (bytes, bytes));
        (bytes32 r, bytes32 s) = abi.decode(inner, (bytes32, bytes32));
        return ecrecover(digest, uint8(inner[64]), r, s) == owner ? this.isValidSignature.selector : bytes4(0);
    }
}
