// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.30;

import {Wallet} from "./Wallet.sol";

/// Deploys each owner's wallet at an address that is known beforehand, so that it can hold money and sign
/// before it exists (ERC-6492).
contract WalletFactory {
    function deploy(address owner) external {
        new Wallet{salt: 0}(owner);
    }

    function addressOf(address owner) external view returns (address) {
        bytes32 creation = keccak256(abi.encodePacked(type(Wallet).creationCode, abi.encode(owner)));
        return address(uint160(uint256(keccak256(abi.encodePacked(hex"ff", address(this), bytes32(0), creation)))));
    }
}
