import { render } from "preact";
import { useCallback, useLayoutEffect, useState } from "preact/hooks";
import { forgetToken, keepToken, takeTokenFromLink, token } from "./node/token";
import { currentPlace } from "./place";
import { Shell } from "./Shell";
import { useTheme } from "./theme";
import { SignIn } from "./views/SignIn";

function App() {
  const [place, setPlace] = useState(currentPlace);
  const [session, setSession] = useState<{ token: string | null; fault?: string }>({ token: token() });
  useLayoutEffect(() => {
    const follow = () => {
      if (takeTokenFromLink()) setSession({ token: token() });
      setPlace(currentPlace());
    };
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  const signOut = useCallback((fault?: string) => {
    forgetToken();
    setSession({ token: null, fault });
  }, []);
  const signIn = (given: string) => {
    keepToken(given);
    setSession({ token: given });
  };
  const theme = useTheme();
  if (session.token === null) return <SignIn fault={session.fault} signIn={signIn} />;
  return <Shell key={session.token} place={place} theme={theme} signOut={signOut} />;
}

takeTokenFromLink();
render(<App />, document.getElementById("app") ?? document.body);
