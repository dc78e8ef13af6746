// Explains a region's overflow.
#pragma once

#include "report/account.h"

bool account_overflows(const Account *account);
// The account has its parts.
void explain_overflow(Link *link, const Account *account);
// False, and silent, unless the option makes everything fit.
bool recommend_remedy(Link *link, const Account *account, const char *option,
                      const Outcome *outcome);
// Silent unless the option helps.
void mention_partial_remedy(Link *link, const Account *account, const char *option,
                            const Outcome *outcome);
