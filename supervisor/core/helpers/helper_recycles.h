// Replaces a helper alone where its profile allows that, and warns of one where it does not.
#pragma once

#include "policy/rules/rule.h"
#include "supervisor/core/model/transaction.h"

namespace coppice::core {

// `details.message` continues a sentence that starts with the helper's name.
void report_helper(const Transaction& tx, const Worker& master, const Helper& helper,
                   Report details);
// How long a new helper is left to start up.
Duration time_to_settle(const Worker& master);

Result<> request_helper_recycle(const Transaction& tx, const Pool& pool, const Target& target);
// The process of a helper that was being replaced has ended.
void on_helper_gone(const Transaction& tx, Worker& master, Helper& helper);
void settle_helpers(const Transaction& tx, Pool& pool);

// A master's figures include its helpers'. If one that may go alone accounts for this verdict, it
// goes first. Returns whether the master is to wait for that.
bool replace_helper_instead(const Transaction& tx, Worker& master, const Rule& rule,
                            const Verdict& verdict, const Cause& cause);
// The same, for a master that has grown by this much and is blamed for the host's shortage.
bool replace_grown_helper(const Transaction& tx, Worker& master, Bytes grown, const Cause& cause);

}  // namespace coppice::core
