// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.30;

/// Makes several calls in one transaction, as hosted facilitators do under load.
contract Batch {
    function run(address target, bytes[] calldata calls) external {
        for (uint256 i = 0; i < calls.length; i++) {
            (bool ok,) = target.call(calls[i]);
            require(ok, "a call failed");
        }
    }
}
