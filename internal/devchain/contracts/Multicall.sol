// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.30;

/// The one function of Multicall3 that x402 uses. It lets one eth_call deploy a wallet and then ask it something.
contract Multicall {
    struct Call {
        address target;
        bytes data;
    }

    struct Result {
        bool success;
        bytes data;
    }

    function tryAggregate(bool allMustSucceed, Call[] calldata calls) external returns (Result[] memory results) {
        results = new Result[](calls.length);
        for (uint256 i = 0; i < calls.length; i++) {
            (results[i].success, results[i].data) = calls[i].target.call(calls[i].data);
            require(results[i].success || !allMustSucceed, "a call failed");
        }
    }
}
