package dashboard

func (r *request) operators() (data, error) {
	operators, err := r.Identity.Operators(r.ctx)
	return data{"operators": operators}, err
}

func (r *request) removeOperator() (outcome, error) { return r.demoteUser(r.c.Param("id")) }

func (r *request) resetOperator() (outcome, error) { return r.resetSignIn(r.c.Param("id")) }

func (r *request) demoteUser(userID string) (outcome, error) {
	demoted, err := r.Identity.Demote(r.ctx, *r.user, userID)
	done := outcome{summary: demoted.Email + " is no longer an operator."}
	if userID == r.user.ID {
		done.location = pagesPrefix + "/profile"
	}
	return done, err
}

func (r *request) resetSignIn(userID string) (outcome, error) {
	link, err := r.Identity.ResetAsOperator(r.ctx, *r.user, userID)
	return r.handOver("Reset the sign-in of "+link.Email+".", link), err
}
