import { type JSX, render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { fetchModules, type Modules } from './api.ts';
import { Workbench } from './workbench.tsx';

/** What the page shows. It is kept in the address, so a reload and the back button find it again. */
interface Place {
  module: string;
  chat: string;
}

/** A module with the conversation that this browser last had with it, or a new one. */
function placeOf(module: string, chat?: string | null): Place {
  return { module, chat: chat || localStorage.getItem(`chat ${module}`) || crypto.randomUUID() };
}

function placeInAddress(modules: Modules): Place {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [named, last] = [asked.get('module'), localStorage.getItem('module')];
  if (named && modules.includes(named)) return placeOf(named, asked.get('chat'));
  return placeOf(last && modules.includes(last) ? last : modules[0]);
}

function remember(place: Place, how: 'pushState' | 'replaceState'): Place {
  history[how](null, '', `#${new URLSearchParams({ ...place })}`);
  localStorage.setItem('module', place.module);
  localStorage.setItem(`chat ${place.module}`, place.chat);
  document.title = `${place.module} · agentchart`;
  return place;
}

function Page({ modules }: { modules: Modules }): JSX.Element {
  const [place, setPlace] = useState(() => remember(placeInAddress(modules), 'replaceState'));
  useEffect(() => {
    const follow = async (): Promise<void> =>
      setPlace(remember(placeInAddress(await fetchModules().catch(() => modules)), 'replaceState'));
    addEventListener('popstate', follow);
    return () => removeEventListener('popstate', follow);
  }, [modules]);
  const open = (module: string, chat?: string): void => setPlace(remember(placeOf(module, chat), 'pushState'));
  return (
    <Workbench
      key={place.module}
      {...place}
      modules={modules}
      openModule={open}
      openChat={(chat) => open(place.module, chat)}
    />
  );
}

render(<Page modules={await fetchModules()} />, document.body);
