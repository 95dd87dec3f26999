cpdef step_gru(features, state, const float[:, ::1] embedding, const float[:, ::1] gates,
               const float[:, ::1] recurrent, const float[:, ::1] output)
